import type { Direction, Handover } from '../api/app-migration.ts';
import type { Finding } from '../api/finding.ts';
import { describeFinding } from '../api/finding.ts';
import type { Mark } from '../api/marks.ts';
import { groupKind, isTerminating } from '../api/object.ts';
import { equal } from '../data/json.ts';
import type { Action } from './actions.ts';
import { Work } from './actions.ts';
import { childMoves, moveChildren } from './children.ts';
import { demandMark, markAction, nextMark, ownersFirst, ownersLast } from './marking.ts';
import type { Passage } from './passage.ts';
import { disarmSources, passageOf } from './passage.ts';
import type { App, Member } from './view.ts';
import { inState, isInFlight } from './view.ts';

export type Progress =
  | { type: 'working'; actions: Action[] }
  /** Store this as the handover's next step. */
  | { type: 'advance'; handover: Handover }
  | { type: 'stuck'; findings: Finding[] }
  | { type: 'over' };

export function wantedDirection(app: App): Direction {
  return app.record?.spec.state === 'Mirrored' ? 'Rollback' : 'Cutover';
}

export function unknownChildren(app: App): Finding[] {
  if (app.childrenUnknown === undefined) return [];
  const fix =
    "restore that API or shadowshift's access to it, or list the children's kinds in spec.childKinds";
  return [
    { object: app.app, reason: 'Unknown', message: `the children are unknown: ${app.childrenUnknown}`, fix },
  ];
}

export function terminating({ outgoing, incoming }: Passage): Finding[] {
  return [...outgoing, ...incoming]
    .filter(({ stored }) => isTerminating(stored))
    .map(({ key }) => ({
      object: key,
      reason: 'Terminating',
      message: 'it is being deleted',
      fix: 'let its deletion finish',
    }));
}

function onePerKind<T>(items: readonly T[], kindOf: (item: T) => string): T[] {
  return [...new Map(items.map((item) => [kindOf(item), item])).values()];
}

/** Tries out, before anything is closed, a write of each sort that must not fail after the commit. */
export function preflight(app: App, work: Work, direction: Direction): void {
  const passage = passageOf(app, direction, false);
  work.attempt({ type: 'probeFence', id: 'probeFence' });
  if (direction === 'Cutover')
    work.attempt({ type: 'veto', id: 'veto', targets: passage.incoming.map(({ stored }) => stored) });
  for (const member of onePerKind(passage.incoming, ({ stored }) => groupKind(stored))) {
    const change = { ...passage.activation(member, app.nextHandoverId), managedFields: undefined };
    work.attempt({ ...markAction(member, change), id: `try ${member.uid}`, dryRun: true });
  }
  for (const move of onePerKind(childMoves(app, passage.outgoing).moves, ({ child }) => groupKind(child))) {
    work.attempt({ ...move, id: `try ${move.id}`, dryRun: true });
  }
}

/** A handover that the marks show and the status does not: its record was lost, or a second controller began it. */
export function unrecordedHandover(app: App): Handover | undefined {
  const targets = [...app.marked.values()];
  const member = app.live.find(isInFlight) ?? targets.find(isInFlight);
  if (member === undefined) return undefined;
  const id = member.mark?.handover ?? app.nextHandoverId;
  const direction = member.kind.side === 'Source' ? 'Cutover' : 'Rollback';
  const activated =
    direction === 'Cutover'
      ? targets.some((target) => inState(target, 'active') && target.mark.handover === id)
      : targets.some(
          (target) => isInFlight(target) && !app.kept.some(({ mark }) => mark?.targets?.includes(target.key)),
        );
  const startedAt = new Date(app.now).toISOString();
  return {
    id,
    direction,
    step: activated ? 'Committed' : 'Closing',
    startedAt,
    migrationGeneration: app.setup.generation,
  };
}

function reasonToAbort(app: App, handover: Handover, passage: Passage): string | undefined {
  const { drainSeconds, timeoutSeconds } = app.setup.spec.handover;
  if (wantedDirection(app) !== handover.direction) return 'the request was taken back';
  if (app.mode === 'settle') return 'shadowshift release was run';
  if (app.mode === 'withdraw' && handover.direction === 'Cutover') return 'the Migration is being deleted';
  if (app.namespaceTerminating) return 'the namespace is being deleted';
  if (handover.migrationGeneration !== app.setup.generation) return 'the Migration was changed';
  if (!app.fenceLive) return 'the fence is not in force';
  if (app.now > Date.parse(handover.startedAt) + (drainSeconds + timeoutSeconds) * 1000) {
    const remedy = "for a large app, raise spec.handover.timeoutSeconds or the controller's --kube-api-qps";
    return `it did not commit within ${timeoutSeconds} s; ${remedy}`;
  }
  return terminating(passage).map(describeFinding)[0];
}

function close(app: App, work: Work, { id }: Handover, passage: Passage): void {
  const { outgoing } = passage;
  const isOurs = (member: Member): boolean => isInFlight(member) && member.mark?.handover === id;
  const { drainSeconds } = app.setup.spec.handover;
  const mustDrain = drainSeconds > 0 && outgoing.some(({ kind }) => kind.operator.standby !== 'None');
  if (mustDrain && !outgoing.some((member) => isOurs(member) && inState(member, 'outgoing'))) {
    for (const member of ownersFirst(outgoing.filter((each) => !isOurs(each)))) {
      demandMark(
        work,
        member,
        { mark: nextMark(app, member, 'draining', { handover: id }) },
        { contended: member.stored },
      );
    }
    if (!work.clean || work.attempt({ type: 'sleep', id: `drain ${id}`, ms: drainSeconds * 1000 }) !== 'done')
      return;
  }
  const closed = (member: Member): Mark =>
    nextMark(app, member, 'outgoing', { handover: id, ...passage.pinned(member) });
  const open = outgoing.filter((member) => !equal(member.mark, closed(member)));
  for (const member of ownersFirst(open))
    demandMark(work, member, { mark: closed(member) }, { contended: member.stored, window: 'closes' });
  // A source that takes old manifests is closed too, or an edit could land after it has been synced.
  for (const member of passage.incoming.filter((each) => inState(each, 'forwarding', 'deletable'))) {
    demandMark(
      work,
      member,
      { mark: nextMark(app, member, 'standby') },
      { contended: member.stored, window: 'closes' },
    );
  }
}

function beforeCommit(app: App, handover: Handover): Progress {
  const passage = passageOf(app, handover.direction, false);
  const abort = (message: string): Progress => ({
    type: 'advance',
    handover: { ...handover, step: 'Aborted', message },
  });
  const reason = reasonToAbort(app, handover, passage);
  if (reason !== undefined) return abort(reason);
  const work = new Work(app.attempts);
  close(app, work, handover, passage);
  if (work.clean) passage.sync(work, handover.id);
  if (work.clean) work.findings.push(...childMoves(app, passage.outgoing).findings, ...unknownChildren(app));
  if (work.busy) return { type: 'working', actions: work.actions };
  const refusal = work.findings.find((finding) => finding.reason !== 'Unknown');
  if (refusal !== undefined) return abort(describeFinding(refusal));
  if (work.findings.length > 0) return { type: 'stuck', findings: work.findings };
  return { type: 'advance', handover: { ...handover, step: 'Committed' } };
}

function goForward(app: App, work: Work, { id, direction }: Handover): void {
  const passage = passageOf(app, direction, true);
  const departing = passage.departing.filter(({ mark }) => mark?.handover === id);
  // An operator that is shown a terminating object cleans up, which only the namespace's end calls for.
  const incoming = passage.incoming.filter(
    ({ stored }) => app.namespaceTerminating || !isTerminating(stored),
  );
  if (!app.namespaceTerminating && departing.length + incoming.length > 0) {
    // Some operators replace a child that names another owner, so none starts before its children are its own.
    work.findings.push(...unknownChildren(app));
    moveChildren(app, work, departing);
  }
  for (const member of work.clean ? ownersLast(incoming) : []) {
    const change = passage.activation(member, id);
    demandMark(work, member, isTerminating(member.stored) ? { ...change, finalizers: undefined } : change, {
      window: 'opens',
    });
  }
  for (const member of work.clean ? departing : [])
    demandMark(work, member, { mark: passage.retirement(member), finalizers: [] });
}

function turnBack(app: App, work: Work, { direction }: Handover): void {
  const passage = passageOf(app, direction, false);
  if (passage.departing.length > 0 && !app.namespaceTerminating) {
    // Children have moved only if a commit was lost with its record.
    const back = work.aside();
    moveChildren(app, back, passage.incoming);
    work.actions.push(...back.actions);
  }
  for (const member of work.busy ? [] : ownersLast(passage.departing)) {
    demandMark(
      work,
      member,
      { mark: passage.reopening(member) },
      { contended: member.stored, window: 'opens' },
    );
  }
  if (direction === 'Rollback' && !work.busy) disarmSources(app, work);
}

/** The next step of a handover, from fresh reads. */
export function continueHandover(app: App, handover: Handover): Progress {
  if (handover.step === 'Closing') return beforeCommit(app, handover);
  const work = new Work(app.attempts);
  (handover.step === 'Committed' ? goForward : turnBack)(app, work, handover);
  if (work.busy) return { type: 'working', actions: work.actions };
  return work.clean ? { type: 'over' } : { type: 'stuck', findings: work.findings };
}
