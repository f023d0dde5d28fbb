import type { Finding } from '../api/finding.ts';
import type { MarkState } from '../api/marks.ts';
import { isFullyMarked } from '../api/marks.ts';
import { equal } from '../data/json.ts';
import { Work } from './actions.ts';
import { childMoves, moveChildren } from './children.ts';
import { obsoleteCopies, syncCopies } from './copies.ts';
import { currentTargets, forwardEdits, missingTargets } from './forwarding.ts';
import { demandMark, nextMark } from './marking.ts';
import { remove } from './removal.ts';
import type { App, Source } from './view.ts';
import { inState, isLiveTarget, outputKeysOf } from './view.ts';
import { mirrorStatus, statusOfSource, wayBack } from './way-back.ts';

/** The routine care of an app between handovers, in two halves that can be judged apart. */
export type Tending = {
  /** For the sources that are active. Its writes are safe on cached objects. */
  mirror: Work;
  /** For the sources that are cut over, and for children. Its writes need a fresh read. */
  serve: Work;
  /** What stands in the way of a rollback. */
  conflicts: Finding[];
  irreversible: Finding[];
  forwarded: boolean;
};

export function restingState(app: App): MarkState {
  return app.setup.spec.handover.oldManifests === 'Forward' ? 'forwarding' : 'standby';
}

function keepSource(app: App, work: Work, source: Source, completing: boolean): void {
  const resting = completing ? (inState(source, 'released') ? 'released' : 'standby') : restingState(app);
  const state = missingTargets(app, source).length > 0 ? 'deletable' : resting;
  const targets = currentTargets(app, source);
  const isCurrent = inState(source, state) && equal(targets, source.mark?.targets ?? []);
  if (isCurrent && isFullyMarked(source.stored, state, source.kind.operator)) return;
  demandMark(work, source, { mark: nextMark(app, source, state, { targets }) }, { contended: source.stored });
}

function mirror(app: App): Work {
  const work = new Work(app.attempts);
  syncCopies(app, work, false);
  work.findings.push(...childMoves(app, app.live).findings);
  // Copies that stay are brought up to date first, as they may still name an obsolete owner.
  if (!work.busy) remove(app, work, obsoleteCopies(app));
  return work;
}

/** Children follow the active side, also those that an operator made just after a handover. */
function followActiveSide(app: App, work: Work): void {
  // An operator that may see standby copies may also give them children of their own.
  const paused = [...app.marked.values()].filter(
    (target) => !isLiveTarget(target) && ['Label', 'Custom'].includes(target.kind.operator.standby),
  );
  const served = app.kept.filter((source) => missingTargets(app, source).length === 0);
  moveChildren(app, work, [...served, ...paused]);
}

export function tend(app: App): Tending {
  const spec = app.record?.spec;
  const serve = new Work(app.attempts);
  // With a rollback requested, `resolve` is meant for that and must not write to the target.
  const forwarded = forwardEdits(app, serve, spec?.state === 'Mirrored' ? undefined : spec?.resolve);
  const completing =
    app.record?.status?.phase === 'Completing' || (spec?.state === 'Completed' && app.mode !== 'hold');
  const closing = completing && serve.findings.length === 0;
  if (!serve.busy) for (const source of app.kept) keepSource(app, serve, source, closing);
  for (const target of serve.busy ? [] : app.marked.values()) {
    if (inState(target, 'active') && !isFullyMarked(target.stored, 'active', target.kind.operator)) {
      demandMark(serve, target, { mark: target.mark });
    }
  }
  followActiveSide(app, serve);

  const tending: Tending = { mirror: mirror(app), serve, conflicts: [], irreversible: [], forwarded };
  if (serve.busy || closing) return tending;
  for (const source of app.kept) {
    const way = wayBack(app, tending.mirror, source, spec?.state === 'Mirrored' ? spec.resolve : undefined);
    tending.conflicts.push(...way.conflicts);
    tending.irreversible.push(...way.irreversible);
    if (!inState(source, 'forwarding')) continue;
    const behind = outputKeysOf(source).some(
      (key) => app.marked.get(key)?.mark.sent !== app.expected.get(key)?.sent,
    );
    mirrorStatus(tending.mirror, source, statusOfSource(app, source, way, behind));
  }
  return tending;
}
