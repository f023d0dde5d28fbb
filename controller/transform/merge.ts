import type { Json, JsonObject } from '../data/json.ts';
import { equal, getOwn, isObject, keysOf, setOwn } from '../data/json.ts';
import { ADDED, align } from './align.ts';

type Value = Json | undefined;
/** Whether a list that both sides changed is merged, or is one field. */
type Lists = 'byElement' | 'whole';

function mergeObjects(base: JsonObject, ours: JsonObject, theirs: JsonObject, lists: Lists): JsonObject {
  const merged: JsonObject = {};
  for (const key of new Set([...keysOf(ours), ...keysOf(theirs)])) {
    const value = merge(getOwn(base, key), getOwn(ours, key), getOwn(theirs, key), lists);
    if (value !== undefined) setOwn(merged, key, value);
  }
  return merged;
}

function mergeLists(base: Json[], ours: Json[], theirs: Json[]): Json[] {
  const [ourOrigins, theirOrigins] = [align(base, ours), align(base, theirs)];
  const ourIndex = new Map(ourOrigins.map((origin, index) => [origin, index]));
  const merged = theirs.flatMap((element, index): Json[] => {
    const origin = theirOrigins[index] ?? ADDED;
    if (origin === ADDED) return [element];
    const value = merge(base[origin], ours[ourIndex.get(origin) ?? ADDED], element);
    return value === undefined ? [] : [value];
  });
  ours.forEach((element, index) => {
    if (ourOrigins[index] === ADDED && !theirs.some((other) => equal(other, element))) {
      merged.splice(index, 0, element);
    }
  });
  return merged;
}

/** Three-way merge. Where both sides changed one field, theirs wins. The result shares their values. */
export function merge(base: Value, ours: Value, theirs: Value, lists: Lists = 'byElement'): Value {
  if (equal(base, theirs)) return ours;
  if (equal(base, ours)) return theirs;
  if (isObject(ours) && isObject(theirs))
    return mergeObjects(isObject(base) ? base : {}, ours, theirs, lists);
  const areLists = Array.isArray(base) && Array.isArray(ours) && Array.isArray(theirs);
  return areLists && lists === 'byElement' ? mergeLists(base, ours, theirs) : theirs;
}
