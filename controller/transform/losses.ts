import type { Json } from '../data/json.ts';
import type { FieldPath } from '../data/path.ts';
import { isWithin, leafPaths, valueAt } from '../data/path.ts';
import type { Effect } from './apply.ts';
import { isEmpty } from './edit.ts';
import type { Step } from './steps.ts';
import { rebase } from './steps.ts';

export type Loss = {
  /** In the source. */
  path: FieldPath;
  value: Json | undefined;
  /** The move that overwrites it, and where the value stands by then. */
  step: Step;
  at: FieldPath;
};

/** The path as it was before a list element at `removed` went. */
function beforeRemoval(path: FieldPath, removed: FieldPath): FieldPath {
  const depth = removed.length - 1;
  const [index, own] = [removed[depth], path[depth]];
  if (typeof index !== 'number' || typeof own !== 'number' || own < index) return path;
  return isWithin(path, removed.slice(0, depth)) ? path.with(depth, own + 1) : path;
}

function originOf(start: FieldPath, earlier: readonly Effect[]): FieldPath | undefined {
  let path = start;
  for (const effect of earlier.toReversed()) {
    if (effect.taken && isWithin(path, effect.path)) path = rebase(path, effect.path, effect.taken.path);
    else if (effect.taken) path = beforeRemoval(path, effect.taken.emptied);
    else if (effect.step.type === 'drop') path = beforeRemoval(path, effect.path);
    else if (effect.step.type === 'set' && isWithin(path, effect.path)) return undefined;
  }
  return path;
}

/** More findings than this say nothing new, and tracing each one takes a pass over the effects. */
const MAX_LOSSES = 1000;

function overwritten(effects: readonly Effect[]): Loss[] {
  const losses: Loss[] = [];
  effects.forEach((effect, index) => {
    if (!effect.taken || effect.old === undefined || isEmpty(effect.old)) return;
    for (const leaf of leafPaths(effect.old)) {
      if (losses.length >= MAX_LOSSES) return;
      const value = valueAt(effect.old, leaf);
      const now = beforeRemoval([...effect.path, ...leaf], effect.taken.emptied);
      const isMovedParent = isEmpty(value) && isWithin(effect.taken.path, now);
      const path = isMovedParent ? undefined : originOf(now, effects.slice(0, index));
      if (path) losses.push({ path, value, step: effect.step, at: now });
    }
  });
  return losses;
}

/**
 * The source values that a move overwrites in every output. Each output starts as a whole copy, so
 * one that does not overwrite a value either keeps it or names it in a `drop` or a `set`.
 */
export function undeclaredLosses(effectsByOutput: readonly (readonly Effect[])[]): Loss[] {
  const [first = [], ...others] = effectsByOutput;
  let losses = overwritten(first);
  for (const effects of others) {
    if (losses.length === 0) break;
    const paths = new Set(overwritten(effects).map(({ path }) => JSON.stringify(path)));
    losses = losses.filter(({ path }) => paths.has(JSON.stringify(path)));
  }
  return losses;
}
