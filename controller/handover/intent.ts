import type { AppMigration, Direction } from '../api/app-migration.ts';
import type { Finding } from '../api/finding.ts';
import { summarize } from '../data/text.ts';
import type { Result } from '../kube/queue.ts';
import { isSettled } from '../transform/generation.ts';
import type { Action } from './actions.ts';
import { Work } from './actions.ts';
import { childMoves } from './children.ts';
import { preflight, terminating, unknownChildren } from './handover.ts';
import { demandMark } from './marking.ts';
import { passageOf } from './passage.ts';
import { ownNothing, remove } from './removal.ts';
import type { Standing } from './status.ts';
import type { Tending } from './tending.ts';
import type { App } from './view.ts';
import { isLiveTarget } from './view.ts';

/** What an app at rest does about `spec.state`. */
export type Next =
  /** Writes, to be made on fresh reads. */
  | { type: 'act'; actions: Action[] }
  /** A step that must be in status before it is taken. */
  | { type: 'record'; standing: Partial<Standing> }
  | { type: 'rest'; standing: Partial<Standing>; result?: Result };

const REST: Next = { type: 'rest', standing: {} };
const FIRST_RETRY_MS = 2000;
const LONGEST_RETRY_MS = 600_000;

function wait(reason: string, message: string, result?: Result): Next {
  return { type: 'rest', standing: { waiting: { reason, message } }, result };
}

function after(work: Work, standing: Partial<Standing> = {}): Next {
  return work.busy
    ? { type: 'act', actions: work.actions }
    : { type: 'rest', standing: { ...standing, findings: work.findings } };
}

function amend(spec: Extract<Action, { type: 'amend' }>['spec']): Next {
  return { type: 'act', actions: [{ type: 'amend', id: 'amend', spec }] };
}

function start(app: App, record: AppMigration, direction: Direction, blockers: Finding[]): Next {
  const passage = passageOf(app, direction, false);
  const findings = [...blockers, ...terminating(passage), ...unknownChildren(app)];
  if (findings.length > 0) return { type: 'rest', standing: { findings } };
  if (!app.fenceLive) return wait('FenceNotLive', 'Waiting for the fence to be in force', { type: 'retry' });
  const last = record.status?.lastHandover;
  if (
    last?.result === 'Aborted' &&
    last.direction === direction &&
    last.generation === record.metadata.generation
  ) {
    const due =
      Date.parse(last.finishedAt) + Math.min(FIRST_RETRY_MS * 2 ** (last.aborts - 1), LONGEST_RETRY_MS);
    if (due > app.now)
      return wait('Aborted', `Aborted: ${last.message}`, { type: 'wait', ms: due - app.now });
  }
  const work = new Work(app.attempts);
  if (work.attempt({ type: 'admit', id: 'admit', first: direction === 'Rollback' }) === 'done')
    preflight(app, work, direction);
  if (!work.clean) return after(work);
  const startedAt = new Date(app.now).toISOString();
  const handover = {
    id: app.nextHandoverId,
    direction,
    step: 'Closing',
    startedAt,
    migrationGeneration: app.setup.generation,
  } as const;
  return { type: 'record', standing: { findings: [], handover } };
}

function cutOver(app: App, record: AppMigration, { mirror }: Tending): Next {
  if (mirror.findings.length > 0) return REST;
  if (app.mode === 'withdraw')
    return wait('MigrationDeleted', 'The Migration is being deleted, so no cutover starts');
  const busy = app.live.filter(({ kind, stored }) => kind.resource.hasStatus && !isSettled(stored));
  if (busy.length === 0) return start(app, record, 'Cutover', []);
  const names = summarize(busy.map(({ key }) => key));
  return wait(
    'SourceNotSettled',
    `Waiting for the old operator to catch up with ${names} (status.observedGeneration)`,
  );
}

function rollBack(app: App, record: AppMigration, { conflicts, irreversible }: Tending): Next {
  const usurpers = app.kept
    .flatMap(({ mark }) => mark?.targets ?? [])
    .filter((key) => app.targets.has(key) && !app.marked.has(key))
    .map((object): Finding => {
      const message = 'it has replaced the target, and would stay active beside the source';
      return { object, reason: 'NameTaken', message, fix: 'delete it, or delete the source' };
    });
  const lost = record.spec.resolve === 'Source' ? [] : irreversible;
  const children = childMoves(app, passageOf(app, 'Rollback', false).outgoing).findings;
  return start(app, record, 'Rollback', [...conflicts, ...lost, ...usurpers, ...children]);
}

/** Lets active targets go: their user gets back the values that the marks had replaced. */
function unmarkTargets(app: App, standing: Partial<Standing>): Next {
  const work = new Work(app.attempts);
  for (const target of [...app.marked.values()].filter(isLiveTarget)) {
    demandMark(work, target, { mark: undefined }, { contended: target.stored });
  }
  return after(work, standing);
}

function complete(app: App, record: AppMigration, { serve }: Tending): Next {
  const begun = record.status?.phase === 'Completing';
  if (app.kept.length === 0 && ![...app.marked.values()].some(isLiveTarget)) return REST;
  if (serve.findings.length > 0) return { type: 'rest', standing: { completing: begun } };
  const work = new Work(app.attempts);
  // Unfenced, the old operator could put its finalizer back, and would then clean up.
  if (app.kept.length > 0 && work.attempt({ type: 'probeFence', id: 'probeFence' }) !== 'done')
    return after(work, { completing: begun });
  if (!begun) {
    const isSafe = app.kept.length === 0 || ownNothing(app, work, app.kept);
    return isSafe ? { type: 'record', standing: { completing: true } } : after(work);
  }
  if (app.kept.length === 0) return unmarkTargets(app, { completing: true });
  remove(app, work, app.kept);
  return after(work, { completing: true });
}

export function pursue(app: App, record: AppMigration, tending: Tending): Next {
  const { state, hold, resolve } = record.spec;
  const last = record.status?.lastHandover;
  if (state === 'Mirrored') {
    const cancelled =
      last?.direction === 'Cutover' &&
      last.result === 'Aborted' &&
      last.generation === record.metadata.generation;
    if (!hold && (app.kept.length > 0 || cancelled)) return amend({ hold: true });
    if (app.kept.length > 0) return rollBack(app, record, tending);
  }
  if (resolve !== undefined) return amend({ resolve: null });
  // What is still active here has lost its source, so there is nothing to go back to.
  if (state === 'Mirrored') return unmarkTargets(app, {});
  if (record.status?.phase === 'Completing') return complete(app, record, tending);
  const hasWork = app.live.length > 0 || (state === 'Completed' && app.byUid.size > 0);
  if (hasWork && app.mode === 'hold')
    return wait('MigrationStalled', 'Waiting for the Migration to be valid again');
  if (app.live.length > 0) return cutOver(app, record, tending);
  return state === 'Completed' ? complete(app, record, tending) : REST;
}
