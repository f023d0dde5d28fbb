import type { AppMigration, Handover } from '../api/app-migration.ts';
import type { Finding, FindingReason } from '../api/finding.ts';
import { digest, equal } from '../data/json.ts';
import type { Result } from '../kube/queue.ts';
import type { Action } from './actions.ts';
import { REFRESH, Work } from './actions.ts';
import { forwardEdits } from './forwarding.ts';
import { continueHandover, unrecordedHandover } from './handover.ts';
import type { Next } from './intent.ts';
import { pursue } from './intent.ts';
import { demandMark, finalizersOf } from './marking.ts';
import { newRecord, spansNamespaces } from './record.ts';
import { remove } from './removal.ts';
import type { Snapshot } from './snapshot.ts';
import type { Standing } from './status.ts';
import { admissionOf, isCompleted, statusOf } from './status.ts';
import { tend } from './tending.ts';
import type { App } from './view.ts';
import { isInFlight, isLiveTarget, viewOf } from './view.ts';

/** Actions to perform. With a `result`, the pass ends once they have succeeded. */
export type Decision = { actions: Action[]; result?: Result };

/** Its names must fit in one AppMigration, and its handover in one timeout. */
export const MAX_SOURCES_PER_APP = 5000;
/** A smaller app is verified before anybody could see that it is being copied. */
const ANNOUNCE_COPIES_ABOVE = 50;

const DONE: Result = { type: 'done' };
const AGAIN: Result = { type: 'wait', ms: 0 };
/** Only an edit that the controller watches can clear these. All others are tried again with backoff. */
const LASTING = new Set<FindingReason>([
  'NoRoute',
  'StepFailed',
  'AssertionFailed',
  'FieldLost',
  'FinalizerUndeclared',
  'NameClash',
  'TooLarge',
  'RulesChanged',
  'TargetDeleted',
]);

function report(app: App, record: AppMigration, standing: Standing): Action[] {
  const status = statusOf(app, record, standing);
  return equal(status, record.status) ? [] : [{ type: 'report', id: `report ${digest(status)}`, status }];
}

function conclude(app: App, record: AppMigration, standing: Standing, result?: Result): Decision {
  const retry = standing.findings.some(({ reason }) => !LASTING.has(reason));
  return { actions: report(app, record, standing), result: result ?? (retry ? { type: 'retry' } : DONE) };
}

function onFreshReads(app: App, actions: Action[]): Decision {
  const writes = actions.some(({ type }) => type !== 'admit' && type !== 'scan');
  return { actions: app.fresh || !writes ? actions : [REFRESH] };
}

function isCutOver(app: App): boolean {
  return app.kept.length > 0 || [...app.marked.values()].some(isLiveTarget);
}

/** The Migration is going: the copies go first, then the record. */
function withdraw(app: App, record: AppMigration): Decision {
  const work = new Work(app.attempts);
  remove(app, work, [...app.marked.values()]);
  if (work.busy) return { actions: work.actions };
  if (work.findings.length > 0) return conclude(app, record, { findings: work.findings });
  return onFreshReads(app, [{ type: 'deleteRecord', id: 'deleteRecord' }]);
}

export function tooLarge(app: App): Finding {
  const message = `it has ${app.sources.size} objects, and an app may have ${MAX_SOURCES_PER_APP}`;
  return {
    object: app.app,
    reason: 'TooLarge',
    message,
    fix: 'create the Migration again with a finer spec.apps.groupBy',
  };
}

function carryOut(app: App, record: AppMigration, next: Next, standing: Standing): Decision {
  if (next.type === 'act') return onFreshReads(app, next.actions);
  if (next.type === 'record')
    return onFreshReads(app, report(app, record, { ...standing, ...next.standing }));
  const findings = [...new Set([...standing.findings, ...(next.standing.findings ?? [])])];
  return conclude(app, record, { ...standing, ...next.standing, findings }, next.result);
}

/** No operator acts on an inactive object, so a finalizer on one would hang its deletion for ever. */
function leaveAsItIs(app: App, record: AppMigration, ended: Handover | undefined): Decision {
  const work = new Work(app.attempts);
  for (const member of [...app.kept, ...app.marked.values()]) {
    if (isLiveTarget(member) || finalizersOf(member).length === 0) continue;
    demandMark(work, member, { mark: member.mark, finalizers: [] });
  }
  if (work.busy) return onFreshReads(app, work.actions);
  // After a release, nobody may ever come to forward the edits that old manifests have taken.
  const edits = work.aside();
  if (!app.namespaceTerminating) forwardEdits(app, edits, undefined);
  if (edits.busy) return onFreshReads(app, edits.actions);
  if (edits.findings.length > 0)
    return conclude(app, record, { findings: edits.findings, ended }, ended ? AGAIN : DONE);
  if (ended === undefined && app.mode === 'settle') return { actions: [], result: DONE };
  const message = 'its namespace is being deleted';
  const findings: Finding[] = app.namespaceTerminating
    ? [{ object: app.app, reason: 'Terminating', message }]
    : [];
  return conclude(app, record, { findings, ended }, ended ? AGAIN : work.clean ? DONE : undefined);
}

/** Between handovers. `ended` is one whose last step is done, and that this pass closes in status. */
function steady(app: App, record: AppMigration, ended?: Handover): Decision {
  if (app.mode === 'settle' || app.namespaceTerminating) return leaveAsItIs(app, record, ended);
  if (ended === undefined) {
    const isEmpty = app.byUid.size === 0 && !isCompleted(app);
    if (isEmpty && record.status === undefined && app.mode !== 'withdraw')
      return { actions: [], result: DONE };
    if (isEmpty || (app.mode === 'withdraw' && !isCutOver(app))) return withdraw(app, record);
    if (record.metadata.namespace !== app.setup.controllerNamespace && spansNamespaces(app)) {
      return onFreshReads(app, [{ type: 'deleteRecord', id: 'deleteRecord' }]);
    }
    if (app.sources.size > MAX_SOURCES_PER_APP && !isCutOver(app))
      return conclude(app, record, { findings: [tooLarge(app)] });
  }
  if (record.spec.resolve !== undefined && !app.fresh) return { actions: [REFRESH] };

  const tending = tend(app);
  const { mirror, serve } = tending;
  if (serve.busy) return onFreshReads(app, serve.actions);
  if (mirror.busy) {
    // An operator that cannot be told must be held off a copy before the copy exists.
    const creates = mirror.actions.filter(({ type }) => type === 'create').length;
    const copying = { findings: [], copying: true };
    const unguarded =
      creates > 0 && !equal(admissionOf(app, copying)?.inactive, record.status?.admission?.inactive);
    const isNews = creates > ANNOUNCE_COPIES_ABOVE && record.status === undefined;
    return {
      actions: ended === undefined && (unguarded || isNews) ? report(app, record, copying) : mirror.actions,
    };
  }
  const standing: Standing = {
    findings: [...serve.findings, ...mirror.findings],
    irreversible: tending.irreversible,
    forwarded: tending.forwarded,
    inSync: serve.findings.length === 0,
  };
  if (ended === undefined) return carryOut(app, record, pursue(app, record, tending), standing);
  const waiting =
    ended.step === 'Aborted' ? { reason: 'Aborted', message: `Aborted: ${ended.message}` } : undefined;
  // One more pass takes back the word "Aborted" where the app is already as it should be.
  const arrived =
    waiting === undefined &&
    record.spec.state === 'CutOver' &&
    app.live.length === 0 &&
    record.spec.resolve === undefined;
  return conclude(app, record, { ...standing, ended, waiting }, arrived ? undefined : AGAIN);
}

function inHandover(app: App, record: AppMigration): Decision {
  if (!app.fresh) return { actions: [REFRESH] };
  const handover = record.status?.handover;
  if (handover === undefined)
    return { actions: report(app, record, { findings: [], handover: unrecordedHandover(app) }) };
  const progress = continueHandover(app, handover);
  if (progress.type === 'working') return { actions: progress.actions };
  if (progress.type === 'advance')
    return { actions: report(app, record, { findings: [], handover: progress.handover }) };
  // Before the commit the app is closed and on the clock, so it does not back off.
  const soon: Result | undefined =
    handover.step === 'Closing' ? { type: 'wait', ms: 500 } : { type: 'retry' };
  if (progress.type === 'stuck')
    return conclude(app, record, { findings: progress.findings, handover }, soon);
  // Marks that a second controller left are the next handover's business.
  const strays = [...app.byUid.values()].some(isInFlight);
  return strays
    ? conclude(app, record, { findings: [], ended: handover }, AGAIN)
    : steady(app, record, handover);
}

/** The next step for one app, from its present state alone. */
export function decide(snapshot: Snapshot): Decision {
  const app = viewOf(snapshot);
  const { record } = app;
  const calls = new Work(app.attempts);
  for (const call of [...app.live, ...app.kept].flatMap(({ forward }) => forward.pending)) {
    calls.attempt({ type: 'convert', id: call.id, call });
  }
  if (calls.busy) return { actions: calls.actions };

  const inFlight = [...app.byUid.values()].some(isInFlight);
  if (record === undefined) {
    const isMarked = app.marked.size > 0 || app.kept.length > 0 || inFlight;
    const needsRecord =
      app.mode === 'settle' ? inFlight : isMarked || (app.live.length > 0 && app.mode !== 'withdraw');
    if (!needsRecord) return { actions: [], result: DONE };
    const create: Action = { type: 'createRecord', id: 'createRecord', record: newRecord(app) };
    // The state is read off the marks, and a stale one could turn into a rollback.
    return isMarked ? onFreshReads(app, [create]) : { actions: [create] };
  }
  return inFlight || record.status?.handover !== undefined ? inHandover(app, record) : steady(app, record);
}

/** For a pass that keeps failing: says so in status, and changes nothing else there. */
export function reportFailure(snapshot: Snapshot, message: string): Action[] {
  const { record } = snapshot;
  if (record === undefined) return [];
  const findings: Finding[] = [{ object: snapshot.app, reason: 'Unknown', message }];
  const { handover, phase } = record.status ?? {};
  return report(viewOf(snapshot), record, { findings, handover, completing: phase === 'Completing' });
}
