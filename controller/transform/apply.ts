import { UserError } from '../data/errors.ts';
import type { Json, JsonObject } from '../data/json.ts';
import { clone, stringifyJson } from '../data/json.ts';
import type { FieldPath, PathPattern } from '../data/path.ts';
import { expandPath, isWithin, valueAt } from '../data/path.ts';
import type { Session } from './cel.ts';
import { evaluateCondition } from './cel.ts';
import { insertAt, removeAt, StepError, takeAt, writeAt } from './edit.ts';
import type { Move, Step } from './steps.ts';

/** What one step did at one place: enough to account for values, and to undo it. */
export type Effect = {
  step: Step;
  scope: FieldPath;
  /** The field that was written or dropped. */
  path: FieldPath;
  /** What it held before. */
  old?: Json;
  /** How much of `path` existed before a write. */
  existed: number;
  /** For a move: the field that it took, and the outermost parent that went with it. */
  taken?: { path: FieldPath; emptied: FieldPath };
  /** A move that did nothing, although its destination held a value. */
  skipped?: boolean;
};

export type StepContext = {
  session: Session;
  /** `item` and `each` in an entry with forEach. */
  bindings: JsonObject;
  /** If given, a step that fails is skipped, for a result that is only best effort. */
  onSkip?: (error: UserError) => void;
};

const KEPT_WHEN_EMPTY = new Set<unknown>(['spec', 'status']);

/** The pattern with each `[*]` replaced by its match. */
export function placeIn(scope: FieldPath, pattern: PathPattern): FieldPath {
  return (scope.length === 0 ? pattern : [...scope, ...pattern.slice(scope.length)]) as FieldPath;
}

/** Reads, removes, then writes. `keep` guards the parents of `from` that must stay even if empty. */
function moveValue(
  document: JsonObject,
  scope: FieldPath,
  [from, to]: [FieldPath, FieldPath],
  keep: number,
): Pick<Effect, 'old' | 'existed' | 'taken'> {
  const value = valueAt(document, from) ?? null;
  // A list element is replaced where it stands, and so is a field that moves into itself.
  if (isWithin(to, from)) {
    const holder: JsonObject = {};
    writeAt(holder, ['value', ...to.slice(from.length)], value);
    writeAt(document, from, holder.value ?? null);
    return { existed: from.length, taken: { path: from, emptied: from } };
  }
  const shared = to.findIndex((segment, index) => segment !== from[index]);
  const element = from.slice(0, -1).findLastIndex((segment) => typeof segment === 'number') + 1;
  const emptied = takeAt(
    document,
    from,
    Math.max(keep, scope.length, element, shared < 0 ? to.length : shared),
  );
  const old = valueAt(document, to);
  try {
    return { old, existed: writeAt(document, to, value), taken: { path: from, emptied } };
  } catch (error) {
    // A step that is skipped must not take the value with it.
    insertAt(document, from, value);
    throw error;
  }
}

/** How much of a path stays when a move empties it. */
export function keptLength(path: FieldPath): number {
  return path[0] === 'metadata' ? 2 : Number(KEPT_WHEN_EMPTY.has(path[0]));
}

function bindingsAt(document: JsonObject, scope: FieldPath, context: StepContext): JsonObject {
  return scope.length === 0 ? context.bindings : { ...context.bindings, item: valueAt(document, scope) };
}

export function holdsAt(step: Step, document: JsonObject, scope: FieldPath, context: StepContext): boolean {
  return !step.when || evaluateCondition(step.when, bindingsAt(document, scope, context), context.session);
}

function move(step: Move, document: JsonObject, scope: FieldPath, context: StepContext): Effect | undefined {
  const from = placeIn(scope, step.from);
  const path = placeIn(scope, step.to);
  if (valueAt(document, from) !== undefined && holdsAt(step, document, scope, context)) {
    return { step, scope, path, ...moveValue(document, scope, [from, path], keptLength(from)) };
  }
  return valueAt(document, path) === undefined ? undefined : { step, scope, path, existed: 0, skipped: true };
}

function applyAt(
  step: Step,
  document: JsonObject,
  scope: FieldPath,
  context: StepContext,
): Effect | undefined {
  if (step.type === 'move') return move(step, document, scope, context);
  const path = placeIn(scope, step.path);
  const old = valueAt(document, path);
  if ((step.type === 'drop' && old === undefined) || !holdsAt(step, document, scope, context))
    return undefined;
  if (step.type === 'drop') {
    removeAt(document, path);
    return { step, scope, path, old, existed: path.length };
  }
  if (!step.expression && scope.length > 0)
    context.session.allocate(step.field, stringifyJson(step.value).length);
  const value = step.expression
    ? step.expression.evaluate(bindingsAt(document, scope, context), context.session)
    : clone(step.value);
  return value === undefined
    ? undefined
    : { step, scope, path, old, existed: writeAt(document, path, value) };
}

/** Changes `document`. Throws a StepError or an ExpressionError. */
export function applySteps(steps: readonly Step[], document: JsonObject, context: StepContext): Effect[] {
  const effects: Effect[] = [];
  for (const step of steps) {
    // Last element first, so that dropping one leaves the other indexes true.
    for (const scope of expandPath(document, step.scope).reverse()) {
      try {
        const effect = applyAt(step, document, scope, context);
        if (effect) effects.push(effect);
      } catch (error) {
        const located =
          error instanceof StepError ? new StepError(`${step.field}: ${error.message}`, error.path) : error;
        if (!context.onSkip || !(located instanceof UserError)) throw located;
        context.onSkip(located);
      }
    }
  }
  return effects;
}
