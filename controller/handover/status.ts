import type { AppMigration, AppMigrationStatus, Handover, Phase, Side } from '../api/app-migration.ts';
import type { ConditionUpdate } from '../api/conditions.ts';
import { findCondition, nextConditions } from '../api/conditions.ts';
import type { Finding } from '../api/finding.ts';
import { describeFinding } from '../api/finding.ts';
import { groupKind } from '../api/object.ts';
import { plural, summarize, truncate } from '../data/text.ts';
import { childrenOf } from './children.ts';
import { union } from './marking.ts';
import type { App, Member } from './view.ts';
import { inState, isLiveTarget } from './view.ts';

const MAX_FINDINGS = 20;
const MAX_TIMELINE = 10;

/** What a decision concluded about an app. */
export type Standing = {
  findings: Finding[];
  /** Omitted: as last reported. */
  irreversible?: Finding[];
  handover?: Handover;
  /** The handover that has just ended. */
  ended?: Handover;
  copying?: boolean;
  completing?: boolean;
  /** Why the requested state is not being entered yet. */
  waiting?: { reason: string; message: string };
  forwarded?: boolean;
  /** Every active target matches its source under the present rules. */
  inSync?: boolean;
};

export function isCompleted(app: App): boolean {
  return app.record?.status?.completing === true && app.byUid.size === 0;
}

function activeSide(app: App): Side {
  const cutOver =
    app.kept.length > 0 || (app.live.length === 0 && [...app.marked.values()].some(isLiveTarget));
  return cutOver || app.record?.status?.completing ? 'Target' : 'Source';
}

function phaseOf(app: App, standing: Standing): Phase {
  if (standing.handover) return standing.handover.direction === 'Cutover' ? 'CuttingOver' : 'RollingBack';
  if (isCompleted(app)) return 'Completed';
  if (standing.completing) return 'Completing';
  if (standing.findings.length > 0) return 'Blocked';
  if (activeSide(app) === 'Target') return 'CutOver';
  return standing.copying ? 'Copying' : 'Verified';
}

function describeAll(findings: readonly Finding[]): string {
  const [first] = findings;
  const more = findings.length > 1 ? ` (and ${plural(findings.length - 1, 'more finding')})` : '';
  return first === undefined ? '' : describeFinding(first) + more;
}

const AT_REST: Partial<Record<Phase, [state: string, message: string]>> = {
  Verified: ['Mirrored', 'The copies equal their sources'],
  CutOver: ['CutOver', 'The new API is active'],
  Completed: ['Completed', 'The originals are deleted'],
};
const STEPS: Record<Handover['step'], string> = {
  Closing: 'Closing the outgoing side',
  Committed: 'Moving children and activating the incoming side',
  Aborted: 'Aborted; reopening the outgoing side',
};

function ready(
  record: AppMigration,
  phase: Phase,
  { findings, handover, waiting }: Standing,
): ConditionUpdate {
  const not = (reason: string, message: string): ConditionUpdate => ({
    type: 'Ready',
    holds: false,
    reason,
    message,
  });
  if (findings[0] !== undefined) return not(findings[0].reason, describeAll(findings));
  if (handover !== undefined) return not(phase, STEPS[handover.step]);
  if (waiting !== undefined) return not(waiting.reason, waiting.message);
  const [state, message = ''] = AT_REST[phase] ?? [];
  if (state === record.spec.state) return { type: 'Ready', holds: true, reason: phase, message };
  return not(phase, `On its way to ${record.spec.state}`);
}

function reversible(app: App, final: boolean, irreversible: Finding[] | undefined): ConditionUpdate {
  const update = (holds: boolean, reason: string, message: string): ConditionUpdate => ({
    type: 'Reversible',
    holds,
    reason,
    message,
  });
  const earlier = findCondition(app.record?.status?.conditions, 'Reversible');
  if (final) return update(false, 'Completed', 'The originals are deleted, or are being deleted');
  if (irreversible === undefined && earlier)
    return update(earlier.status === 'True', earlier.reason, earlier.message);
  if (irreversible?.length) {
    const fields = irreversible.map(({ object, path }) => (path ? `${object} ${path}` : object));
    return update(false, 'Irreversible', `A rollback would lose the edits to ${summarize(fields)}`);
  }
  if (activeSide(app) === 'Source') return update(true, 'SourceActive', 'The old API is active');
  const recorded = new Set(app.kept.flatMap(({ mark }) => mark?.targets ?? []));
  const orphans = [...app.marked.values()].filter(
    (target) => isLiveTarget(target) && !recorded.has(target.key),
  );
  const alone = [...app.unsourced, ...orphans.map(({ key }) => key)].sort();
  if (alone.length === 0) return update(true, 'Reversible', 'A rollback would keep every edit');
  return update(
    true,
    'TargetsLeftAlone',
    `A rollback would keep every edit, and leave alone what has no source: ${summarize(alone)}`,
  );
}

function countObjects(app: App, findings: readonly Finding[]): AppMigrationStatus['objects'] {
  const blocked = new Set(findings.map(({ object }) => object));
  const counts = new Map<string, NonNullable<AppMigrationStatus['objects']>[number]>();
  for (const { key, kind, stored } of app.byUid.values()) {
    const name = `${kind.side} ${groupKind(stored)}`;
    const count = counts.get(name) ?? { kind: groupKind(stored), side: kind.side, total: 0, blocked: 0 };
    counts.set(name, { ...count, total: count.total + 1, blocked: count.blocked + Number(blocked.has(key)) });
  }
  return [...counts.keys()].sort().flatMap((name) => counts.get(name) ?? []);
}

/** The names that the admission policies need, since CREATE, /scale and children carry no mark. */
export function admissionOf(app: App, { handover, completing }: Standing): AppMigrationStatus['admission'] {
  const isOut = (member: Member | undefined): boolean =>
    handover?.direction === 'Rollback' || !isLiveTarget(member);
  const sources = handover?.direction === 'Cutover' ? [...app.kept, ...app.live] : app.kept;
  const copies = [...app.expected.values()].filter(({ taken, target }) => !taken && isOut(target));
  const inactive = app.setup.remote
    ? sources
    : [...sources, ...copies, ...[...app.marked.values()].filter(isOut)];
  const open = new Set(
    handover ? [] : app.kept.filter((source) => inState(source, 'forwarding')).map(({ key }) => key),
  );
  const keys = (members: readonly { key: string }[], earlier?: string[]): string[] | undefined => {
    const all = union(
      earlier,
      members.map(({ key }) => key),
    ).sort();
    return all.length > 0 ? all : undefined;
  };
  const closed = keys(inactive.filter(({ kind, key }) => kind.resource.hasScale && !open.has(key)));
  const unaware = keys(inactive.filter(({ kind }) => kind.operator.standby === 'Unaware'));
  const ended = keys(completing ? app.kept : [], app.record?.status?.admission?.ended);
  return closed || unaware || ended ? { closed, inactive: unaware, ended } : undefined;
}

function bounded(findings: readonly Finding[]): Finding[] | undefined {
  const shorten = (finding: Finding): Finding => ({
    ...finding,
    path: finding.path && truncate(finding.path, 512),
    message: truncate(finding.message, 1024),
    fix: finding.fix && truncate(finding.fix, 1024),
  });
  return findings.length > 0 ? findings.slice(0, MAX_FINDINGS).map(shorten) : undefined;
}

function lastHandover(
  record: AppMigration,
  ended: Handover | undefined,
  at: string,
): AppMigrationStatus['lastHandover'] {
  const earlier = record.status?.lastHandover;
  if (ended === undefined) return earlier;
  const { direction, message } = ended;
  const generation = record.metadata.generation ?? 0;
  const aborts = ended.step === 'Aborted' ? (earlier?.generation === generation ? earlier.aborts : 0) + 1 : 0;
  return {
    direction,
    result: aborts > 0 ? 'Aborted' : 'Succeeded',
    finishedAt: at,
    generation,
    aborts,
    message,
  };
}

export function statusOf(app: App, record: AppMigration, standing: Standing): AppMigrationStatus {
  const earlier = record.status ?? {};
  const { findings, handover, ended } = standing;
  const at = new Date(app.now).toISOString();
  const phase = phaseOf(app, standing);
  const completing = earlier.completing || standing.completing || undefined;
  const active = handover
    ? (earlier.active ?? (handover.direction === 'Cutover' ? 'Source' : 'Target'))
    : activeSide(app);
  const readiness = ready(record, phase, standing);
  const updates: ConditionUpdate[] = [
    readiness,
    findings[0] === undefined
      ? {
          type: 'Verified',
          holds: standing.copying ? undefined : true,
          reason: standing.copying ? 'Copying' : 'NoFindings',
          message: '',
        }
      : { type: 'Verified', holds: false, reason: findings[0].reason, message: describeAll(findings) },
    { type: 'CutOver', holds: active === 'Target', reason: `${active}Active`, message: '' },
    reversible(app, completing === true, standing.irreversible),
  ];
  const reasons: Record<string, number> = {};
  for (const { reason } of findings) reasons[reason] = (reasons[reason] ?? 0) + 1;
  const cause =
    ended === undefined
      ? readiness.reason
      : `${ended.direction}${ended.step === 'Aborted' ? 'Aborted' : 'Succeeded'}`;
  const timeline = earlier.timeline ?? [];
  // Once the originals start to go, the marks no longer tell what the app consists of.
  const frozen = phase === 'Completed' || (phase === 'Completing' && earlier.phase === phase);
  return {
    observedGeneration: record.metadata.generation,
    migrationGeneration:
      phase === 'Completed' ? (earlier.migrationGeneration ?? app.setup.generation) : app.setup.generation,
    phase,
    active,
    conditions: nextConditions(earlier.conditions, updates, record.metadata.generation, app.now),
    objects: frozen
      ? earlier.objects?.filter(({ side }) => side === 'Target' || phase !== 'Completed')
      : countObjects(app, findings),
    children: frozen ? earlier.children : childrenOf(app).length,
    findings: bounded(findings),
    findingCount: findings.length,
    findingReasons: findings.length > 0 ? reasons : undefined,
    irreversible: standing.irreversible === undefined ? earlier.irreversible : bounded(standing.irreversible),
    handover,
    lastHandover: lastHandover(record, ended, at),
    completing,
    rulesHash: active === 'Source' ? undefined : standing.inSync ? app.setup.rules.hash : earlier.rulesHash,
    lastForwardedAt: standing.forwarded ? new Date(app.startedAt).toISOString() : earlier.lastForwardedAt,
    admission: admissionOf(app, standing),
    timeline:
      phase === earlier.phase ? timeline : [...timeline, { at, phase, reason: cause }].slice(-MAX_TIMELINE),
  };
}
