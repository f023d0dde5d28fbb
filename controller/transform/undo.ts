import { UserError } from '../data/errors.ts';
import type { Json, JsonObject } from '../data/json.ts';
import { clone, isObject, keysOf } from '../data/json.ts';
import type { FieldPath, PathPattern } from '../data/path.ts';
import { childOf, EVERY, expandPath, isWithin, valueAt } from '../data/path.ts';
import type { Alignment } from './align.ts';
import { ADDED, align } from './align.ts';
import type { Effect, StepContext } from './apply.ts';
import { holdsAt, keptLength, placeIn } from './apply.ts';
import { insertAt, isEmpty, takeAt, writeAt } from './edit.ts';
import type { Assign, Move, Step } from './steps.ts';
import { scopeOf } from './steps.ts';

export type UndoOptions = StepContext & {
  /** Leaves in place what stands in a field that a `set` writes. */
  keepsSetFields?: boolean;
  /** Asks a move's `when` again, even where the move was made. */
  reconsiders?: boolean;
};

/** Runs steps backwards on an edited target, with the effects that they had on the original. */
class Undo {
  readonly #document: JsonObject;
  readonly #effects: readonly Effect[];
  readonly #options: UndoOptions;
  /** By list, which keeps its identity through moves. A list without an entry is unedited. */
  readonly #alignments = new WeakMap<Json[], Alignment>();

  constructor(document: JsonObject, original: JsonObject, effects: readonly Effect[], options: UndoOptions) {
    this.#document = document;
    this.#effects = effects;
    this.#options = options;
    this.#alignLists(document, original);
  }

  step(step: Step): void {
    // A drop of whole elements is undone in the list, since the elements are not there to be found.
    const pattern = step.type === 'drop' ? scopeOf(step.path.slice(0, -1)) : step.scope;
    const byScope = new Map<string, Effect[]>();
    for (const effect of this.#effects.filter((candidate) => candidate.step === step).reverse()) {
      const key = JSON.stringify(effect.scope.slice(0, pattern.length));
      const effects = byScope.get(key) ?? [];
      effects.push(effect);
      byScope.set(key, effects);
    }
    for (const scope of expandPath(this.#document, pattern)) {
      const origin = this.#originOf(scope, pattern);
      const effects = byScope.get(JSON.stringify(origin)) ?? [];
      try {
        if (step.type === 'move') this.#move(step, scope, effects[0]);
        else if (step.type === 'set') this.#set(step, scope, effects[0], origin.includes(ADDED));
        else for (const effect of effects) this.#drop(scope, effect);
      } catch (error) {
        // An edit changed the shape here. Transforming the result forward shows it as a difference.
        if (!(error instanceof UserError)) throw error;
      }
    }
  }

  #alignLists(edited: Json | undefined, original: Json | undefined): void {
    if (isObject(edited))
      for (const key of keysOf(edited)) this.#alignLists(edited[key], childOf(original, key));
    if (!Array.isArray(edited)) return;
    const alignment = align(Array.isArray(original) ? original : [], edited);
    this.#alignments.set(edited, alignment);
    alignment.forEach((origin, index) => this.#alignLists(edited[index], childOf(original, origin)));
  }

  #originOf(scope: FieldPath, pattern: PathPattern): FieldPath {
    return scope.map((segment, depth) => {
      const list = pattern[depth] === EVERY ? valueAt(this.#document, scope.slice(0, depth)) : undefined;
      return Array.isArray(list) ? (this.#alignments.get(list)?.[Number(segment)] ?? segment) : segment;
    });
  }

  /** Puts back a field that was removed, making room for it if it is a list element. */
  #restore(path: FieldPath, value: Json): void {
    const [list, index] = [valueAt(this.#document, path.slice(0, -1)), path.at(-1)];
    insertAt(this.#document, path, value);
    if (!Array.isArray(list) || typeof index !== 'number') return;
    const shifted = this.#alignments.get(list)?.map((origin) => (origin >= index ? origin + 1 : origin));
    if (shifted) this.#alignments.set(list, shifted.toSpliced(index, 0, index));
  }

  /** Takes back a write: the old value returns, or else the field goes with the parents made for it. */
  #unwrite(path: FieldPath, scope: FieldPath, effect: Effect | undefined): void {
    if (effect?.old !== undefined) writeAt(this.#document, path, clone(effect.old));
    else takeAt(this.#document, path, Math.max(scope.length, effect?.existed ?? keptLength(path)));
  }

  #set(step: Assign, scope: FieldPath, effect: Effect | undefined, isAdded: boolean): void {
    const path = placeIn(scope, step.path);
    if (this.#options.keepsSetFields) return;
    if (effect || (isAdded && path.length > scope.length)) this.#unwrite(path, scope, effect);
  }

  #drop(scope: FieldPath, { path: original, old }: Effect): void {
    const path = placeIn(scope, original);
    const parent = original.slice(0, -1);
    // A dropped field goes with a parent that the user deleted, but not with one that a move emptied.
    const isWanted =
      valueAt(this.#document, path.slice(0, -1)) !== undefined ||
      this.#effects.some(
        ({ taken }) => taken && taken.emptied !== taken.path && isWithin(parent, taken.emptied),
      );
    if (isWanted) this.#restore(path, clone(old ?? null));
  }

  #move(step: Move, scope: FieldPath, effect: Effect | undefined): void {
    if (effect?.skipped && !(step.when && this.#options.reconsiders)) return;
    const [from, to] = [placeIn(scope, step.from), placeIn(scope, step.to)];
    const value = valueAt(this.#document, to);
    const made = effect?.taken ? effect : undefined;
    if (value === undefined) {
      if (made) this.#removeEmptyParents(to, made);
    } else if ((made && !this.#options.reconsiders) || this.#wouldMove(step, scope, value)) {
      this.#moveBack([from, to], scope, value, made);
    }
  }

  #moveBack(
    [from, to]: [FieldPath, FieldPath],
    scope: FieldPath,
    value: Json,
    effect: Effect | undefined,
  ): void {
    if (isWithin(to, from)) {
      writeAt(this.#document, from, value);
      return;
    }
    if (isWithin(from, to)) writeAt(this.#document, to, clone(effect?.old ?? {}));
    else this.#unwrite(to, scope, effect);
    this.#restore(from, value);
  }

  #removeEmptyParents(to: FieldPath, effect: Effect): void {
    const parent = to.slice(0, -1);
    if (parent.length > effect.existed && isEmpty(valueAt(this.#document, parent))) {
      takeAt(this.#document, parent, effect.existed);
    }
  }

  /** Whether the step's `when` would hold with the value back in its old place. */
  #wouldMove(step: Move, scope: FieldPath, value: Json): boolean {
    if (!step.when) return true;
    const holder: JsonObject = { item: scope.length > 0 ? clone(valueAt(this.#document, scope)) : {} };
    const within = (pattern: PathPattern): FieldPath =>
      placeIn(['item'], ['item', ...pattern.slice(scope.length)]);
    takeAt(holder, within(step.to), 1);
    if (isWithin(step.to, step.from)) takeAt(holder, within(step.from), 1);
    writeAt(holder, within(step.from), value);
    return holdsAt(step, holder, scope.length > 0 ? ['item'] : [], this.#options);
  }
}

/** Changes `edited`, a target's document, into a source's. `original` is what the steps gave, with these effects. */
export function undoSteps(
  steps: readonly Step[],
  edited: JsonObject,
  original: { document: JsonObject; effects: readonly Effect[] },
  options: UndoOptions,
): void {
  if (steps.length === 0) return;
  const undo = new Undo(edited, original.document, original.effects, options);
  for (const step of steps.toReversed()) undo.step(step);
}
