import { MARK_PREFIX } from '../api/marks.ts';
import type { KubeObject, StringMap } from '../api/object.ts';
import type { Json, JsonObject } from '../data/json.ts';
import { equal, getOwn } from '../data/json.ts';

const MAPS = ['labels', 'annotations'] as const;

function changedKeys(before: StringMap | undefined, after: StringMap | undefined): string[] {
  const keys = new Set([...Object.keys(before ?? {}), ...Object.keys(after ?? {})]);
  return [...keys].filter((key) => getOwn(before, key) !== getOwn(after, key));
}

/** A merge patch from one metadata to the other. It fails if the object has changed at all, unless `unguarded`. */
export function metadataPatch(
  { metadata: before }: KubeObject,
  { metadata: after }: KubeObject,
  unguarded = false,
): JsonObject {
  const metadata: JsonObject = { resourceVersion: unguarded ? undefined : before.resourceVersion };
  for (const map of MAPS) {
    const keys = changedKeys(before[map], after[map]);
    if (keys.length > 0)
      metadata[map] = Object.fromEntries(keys.map((key) => [key, getOwn(after[map], key) ?? null]));
  }
  if (!equal(before.finalizers ?? [], after.finalizers ?? []))
    metadata['finalizers'] = after.finalizers ?? [];
  // An empty list would be ignored, and one of a single empty entry would wipe the field.
  if (after.managedFields?.length) metadata['managedFields'] = after.managedFields;
  return { metadata };
}

/**
 * The same change of labels and annotations as a JSON patch that tests only what the decision rested on:
 * the UID, the marks, and the keys that it overwrites. Against a writer that never pauses, a
 * resourceVersion would lose every time.
 */
export function contendedPatch({ metadata: before }: KubeObject, { metadata: after }: KubeObject): Json[] {
  const operations: Json[] = [{ op: 'test', path: '/metadata/uid', value: before.uid }];
  for (const map of MAPS) {
    const changed = changedKeys(before[map], after[map]);
    const root = `/metadata/${map}`;
    if (before[map] === undefined) {
      if (changed.length > 0)
        operations.push(
          { op: 'test', path: root, value: null },
          { op: 'add', path: root, value: after[map] },
        );
      continue;
    }
    const pathOf = (key: string): string => `${root}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;
    const marks = Object.keys(before[map]).filter((key) => key.startsWith(MARK_PREFIX));
    for (const key of new Set([...marks, ...changed])) {
      operations.push({ op: 'test', path: pathOf(key), value: getOwn(before[map], key) ?? null });
    }
    for (const key of changed) {
      const value = getOwn(after[map], key);
      operations.push(
        value === undefined ? { op: 'remove', path: pathOf(key) } : { op: 'add', path: pathOf(key), value },
      );
    }
  }
  return operations;
}
