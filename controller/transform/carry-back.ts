import type { KubeObject } from '../api/object.ts';
import type { JsonObject } from '../data/json.ts';
import { clone, equal } from '../data/json.ts';
import { childKeys, childOf, isWithin } from '../data/path.ts';
import { applySteps } from './apply.ts';
import { Session } from './cel.ts';
import { documentOf, objectFrom } from './content.ts';
import type { Rendering } from './forward.ts';
import { convertBack, traceEffects } from './forward.ts';
import { merge } from './merge.ts';
import { renameKeys } from './rename.ts';
import type { CompiledRoute, Program } from './route.ts';
import type { Step } from './steps.ts';
import { followBack } from './steps.ts';
import { visible } from './placement.ts';
import type { UndoOptions } from './undo.ts';
import { undoSteps } from './undo.ts';
import type { Calls } from './webhook.ts';

/** One way to read the edits. `self` is the best guess at the source so far, for the `when` of moves. */
export type Reading = Pick<UndoOptions, 'keepsSetFields' | 'reconsiders'> & {
  self: KubeObject;
  /** A `drop` in `reverse` removes what only the source has, although no edit touched that. */
  dropsSourceFields?: boolean;
  /** Every `set` in `reverse` writes, also where no edit changes its result, and an edited list is taken whole. */
  isLiteral?: boolean;
};

export type Reversal = {
  program: Program;
  base: KubeObject;
  calls: Calls;
  /** Why `reverse` steps failed. The edits that need no such step still come back. */
  failures: unknown[];
};

/** A `drop` of a field that `transform` sets has nothing to remove: undoing the `set` restored the source's own. */
export function effectiveReverse({ reverse, transform }: CompiledRoute): Step[] {
  return reverse.filter(
    (step) =>
      step.type !== 'drop' ||
      !transform.some((made) => made.type === 'set' && isWithin(step.path, made.path)),
  );
}

/** Whether a step of `reverse` drops a field that `transform` drops too, and that would otherwise return. */
export function dropsSourceField(route: CompiledRoute, step: Step): boolean {
  if (step.type !== 'drop') return false;
  return route.transform.some((other, index) => {
    const origin = other.type === 'drop' && followBack(route.transform.slice(0, index), other.path);
    return origin && isWithin(step.path, origin);
  });
}

function invert(
  reversal: Reversal,
  rendering: Rendering,
  target: KubeObject,
  reading: Reading,
): JsonObject | undefined {
  const { program, base, calls } = reversal;
  const { route, bindings, oldKeys, effects } = rendering;
  const document = clone(documentOf(target));
  renameKeys(document, (key, section) => {
    const known = childKeys(childOf(oldKeys, section)).map(String);
    return known.find((old) => program.renames.newKey(old) === key) ?? program.renames.oldKey(key);
  });
  if (route.spec.webhook) return convertBack(rendering, base, document, calls);
  const session = new Session({ self: visible(reading.self) });
  undoSteps(
    route.transform,
    document,
    { document: rendering.document, effects },
    { ...reading, session, bindings },
  );
  return document;
}

function withReverseSteps(
  reversal: Reversal,
  rendering: Rendering,
  target: KubeObject,
  document: JsonObject,
  steps: Step[],
): JsonObject {
  if (steps.length === 0) return document;
  const result = clone(document);
  const session = new Session({ self: visible(reversal.base), target: visible(target) });
  try {
    traceEffects(reversal.program, applySteps(steps, result, { session, bindings: rendering.bindings }));
    return result;
  } catch (error) {
    reversal.failures.push(error);
    return document;
  }
}

/**
 * The base's document with one target's edits. The unedited target takes the same way back, and only
 * the difference between the two is applied, so whatever that way loses stays in the base.
 */
export function carryBack(
  reversal: Reversal,
  rendering: Rendering,
  target: KubeObject,
  reading: Reading,
): JsonObject {
  const base = documentOf(reversal.base);
  const unedited = objectFrom(rendering.document, target);
  if (equal(documentOf(unedited), documentOf(target))) return base;
  const before = invert(reversal, rendering, unedited, { ...reading, self: reversal.base });
  const after = invert(reversal, rendering, target, reading);
  if (!before || !after) return base;
  const steps = effectiveReverse(rendering.route);
  // A step that only the edited target goes through shows as a difference, and so reaches the base.
  const onBothWays = steps.filter((step) =>
    step.type === 'drop'
      ? !(reading.dropsSourceFields && dropsSourceField(rendering.route, step))
      : !reading.isLiteral,
  );
  return merge(
    withReverseSteps({ ...reversal, failures: [] }, rendering, unedited, before, onBothWays),
    base,
    withReverseSteps(reversal, rendering, target, after, steps),
    reading.isLiteral ? 'whole' : 'byElement',
  ) as JsonObject;
}
