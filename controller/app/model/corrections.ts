import type { Mark } from '../../api/marks.ts';
import type { Json } from '../../data/json.ts';
import { clone, equal, getOwn, isObject, keysOf } from '../../data/json.ts';
import type { FieldPath } from '../../data/path.ts';
import { childKeys, childOf, valueAt } from '../../data/path.ts';
import { fingerprint } from '../../parity/fingerprint.ts';
import { contentOf } from '../../transform/content.ts';
import { hasPlaceFor, prune } from '../../transform/schema.ts';
import type { Expected, Target } from './member.ts';
import { baseOf } from './merge-base.ts';
import type { Setup } from './setup.ts';

// An active target's merge base tells users' edits on either side. Where shadowshift or the API server has
// changed a side, the base is corrected first, so that the change is not taken for a user's.

/** In place of a digest in `sent`: the target lacks fields that its schema has pruned. */
export const PRUNED = 'pruned';

type Value = Json | undefined;

/** `base`, moved up to wherever the two sides agree. */
function whereAgreed(base: Value, source: Value, target: Value): Value {
  if (equal(source, target)) return source;
  if (isObject(source) && isObject(target)) {
    const keys = new Set([...keysOf(source), ...keysOf(target), ...(isObject(base) ? keysOf(base) : [])]);
    return Object.fromEntries(
      [...keys].map((key) => [key, whereAgreed(childOf(base, key), source[key], target[key])]),
    );
  }
  const isAligned = [source, target].every(
    (list) => Array.isArray(list) && list.length === childKeys(base).length,
  );
  if (!Array.isArray(base) || !isAligned) return base;
  return base.map((item, index) => whereAgreed(item, childOf(source, index), childOf(target, index)) ?? item);
}

/** A rollback writes the target's edits into the source before it commits, and may never commit. */
function afterRestore(setup: Setup, expected: Expected, { mark, unmarked }: Target): Mark {
  const [seen, ...others] = expected.sources.map((source) => getOwn(source.mark?.restored, expected.key));
  if (seen === undefined || others.includes(undefined) || mark.sent === expected.sent) return mark;
  if (seen === setup.rules.hash) return { ...mark, ...baseOf(setup, expected) };
  const target = isObject(seen) ? seen : fingerprint(contentOf(unmarked));
  return { ...mark, base: whereAgreed(mark.base, fingerprint(contentOf(expected.output.object)), target) };
}

/** What the new API's schema has pruned counts as an edit to the source that is still to be forwarded. */
function afterTargetPruning({ kind, output, sent }: Expected, mark: Mark): Mark {
  if (mark.schema === kind.schemaHash || mark.base === undefined) return mark;
  // The base of a large object lacks its deep fields.
  const before = mark.sent === sent ? contentOf(output.object) : mark.base;
  const after = clone(before);
  prune(after, kind.resource.schema);
  if (equal(before, after)) return mark;
  return { ...mark, sent: PRUNED, base: mark.sent === sent ? fingerprint(after) : after };
}

/** Without the leaves that `isGone` names, and the objects that this empties. */
function without(value: Value, isGone: (leaf: FieldPath) => boolean, at: FieldPath = []): Value {
  if (childKeys(value).length === 0) return isGone(at) ? undefined : value;
  if (Array.isArray(value)) {
    const items = value.map((item, index) => without(item, isGone, [...at, index]));
    return items.every((item) => item === undefined) ? undefined : items.map((item) => item ?? {});
  }
  const kept = childKeys(value)
    .map((key): [string | number, Value] => [key, without(childOf(value, key), isGone, [...at, key])])
    .filter(([, inner]) => inner !== undefined);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

/** What the old API's schema has pruned counts as the target's own, and is not removed from it. */
function afterSourcePruning(setup: Setup, { output, sources, sent }: Expected, mark: Mark): Mark {
  if (mark.sent === sent || mark.rules !== setup.rules.hash || output.route.spec.webhook) return mark;
  const isPruned = (leaf: FieldPath): boolean => {
    const origin = valueAt(output.object, leaf) === undefined ? output.route.sourcePath(leaf) : undefined;
    return origin !== undefined && !hasPlaceFor(sources[0].kind.resource.schema, origin);
  };
  return { ...mark, base: without(mark.base, isPruned) };
}

export function correctedMark(setup: Setup, expected: Expected, target: Target): Mark {
  const restored = afterRestore(setup, expected, target);
  return afterSourcePruning(setup, expected, afterTargetPruning(expected, restored));
}
