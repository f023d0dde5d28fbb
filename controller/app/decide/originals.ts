import type { Mark, MarkState } from '../../api/marks.ts';
import { isFullyMarked } from '../../api/marks.ts';
import { equal, getOwn } from '../../data/json.ts';
import type { App } from '../model/app.ts';
import type { Source } from '../model/member.ts';
import { inState, isActiveTarget } from '../model/member.ts';
import { baseOf } from '../model/merge-base.ts';
import { ownersOf } from '../model/owners.ts';
import type { Batch } from './batch.ts';
import { currentTargets, missingTargets } from './forwarding.ts';
import { ensureMark, ensureMarkOfOpen, nextMark } from './marking.ts';

/** Well within the 256 KiB that all annotations share. */
const MAX_TARGET_MARKS_BYTES = 96 * 1024;

export function restingState(app: App): MarkState {
  return app.setup.spec.handover.oldManifests === 'Forward' ? 'forwarding' : 'standby';
}

function spareMark(app: App, source: Source, key: string): Partial<Mark> | undefined {
  const [target, expected] = [app.targets.get(key), app.expected.get(key)];
  // One that is gone may be made again by its owner's operator.
  if (target === undefined) return getOwn(source.mark?.targetMarks, key);
  if (ownersOf(target.stored).length === 0 && target.storedMark !== undefined) return undefined;
  if (!isActiveTarget(target)) return expected && baseOf(app.setup, expected);
  const {
    migration: _m,
    app: _a,
    state: _s,
    handover: _h,
    earlier: _e,
    ownsFields: _o,
    ...lasting
  } = target.mark;
  return lasting;
}

/** What the source keeps of its targets' marks, for the day that an operator resets their annotations. */
export function marksOfOwnedTargets(app: App, source: Source, keys: readonly string[]): Mark['targetMarks'] {
  const marks = keys.flatMap((key) => {
    const mark = spareMark(app, source, key);
    return mark === undefined ? [] : [[key, mark] as const];
  });
  if (marks.length === 0) return undefined;
  // Without its base, any difference between the sides is a Conflict. That is safe, only less convenient.
  const fits = JSON.stringify(marks).length <= MAX_TARGET_MARKS_BYTES;
  return Object.fromEntries(
    marks.map(([key, mark]) => [key, fits ? mark : { sent: mark.sent, rules: mark.rules }]),
  );
}

function markAtRest(app: App, source: Source, state: MarkState): Mark {
  const targets = currentTargets(app, source);
  const targetMarks = marksOfOwnedTargets(app, source, targets);
  return nextMark(app, source, state, { targets, targetMarks, sent: undefined, restored: undefined });
}

/**
 * Stores the marks that were adopted or corrected. Only then does an original forget that an aborted
 * rollback wrote to it, and give back the finalizers that it got.
 */
export function settleMarks(app: App, batch: Batch): void {
  for (const member of app.byUid.values()) {
    const { mark, storedMark } = member;
    if (storedMark !== undefined && mark !== undefined && mark !== storedMark && !equal(mark, storedMark))
      ensureMarkOfOpen(batch, member, mark);
  }
  for (const source of batch.isClean ? app.originals : []) {
    if (source.mark?.sent === undefined) continue;
    ensureMark(batch, source, { mark: markAtRest(app, source, source.mark.state), finalizers: [] });
  }
}

/** Gives an original the state that the app calls for. `closed` is for one that is about to be deleted. */
export function keepOriginal(app: App, batch: Batch, source: Source, closed: boolean): void {
  if (source.mark?.sent !== undefined) return;
  const resting = closed ? (inState(source, 'deleting') ? 'deleting' : 'standby') : restingState(app);
  const mark = markAtRest(app, source, missingTargets(app, source).length > 0 ? 'deletable' : resting);
  if (!equal(mark, source.mark) || !isFullyMarked(source.stored, mark.state, source.kind.operator))
    ensureMarkOfOpen(batch, source, mark);
}
