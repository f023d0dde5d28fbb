// Whether an app has got where it was asked to go. Commands, rollouts and rehearsals all ask here.
import type { AppMigration, AppState, Phase } from '../api/app-migration.ts';
import { SHARED_IN_USE } from '../api/app-migration.ts';
import { findCondition } from '../api/conditions.ts';
import { ORIGINALS_KEPT } from '../api/identity.ts';
import type { Migration } from '../api/migration.ts';
import { isObserved, phaseOf } from './app.ts';
import { stallOf } from './migration.ts';

export type Arrival = { type: 'arrived' } | { type: 'waiting' | 'failed'; why: string };

export type Expectation = {
  /** The AppMigration as the request left it. */
  asked: AppMigration;
  /** The request was for no state, so it stands when a policy or a person moves the app. */
  inAnyState?: boolean;
  waitedMs: number;
  migration?: Migration;
  /** By default, `hasArrived`. */
  isThere?: (appMigration: AppMigration) => boolean;
  /** The controller tries an aborted handover again. By default the first abort is a failure. */
  toleratedAborts?: number;
};

/** How long a failing read or webhook may be retried before the app counts as failed. */
export const PATIENCE_MS = 15_000;
/** Findings that often pass by themselves. After `helm upgrade --wait`, an old Pod has yet to stop, and a new one to lead. */
const PATIENCE_WITH: Record<string, number> = { Unknown: PATIENCE_MS, OperatorAbsent: 60_000 };

const PHASE_AT_REST: Record<AppState, Phase> = {
  Mirrored: 'Verified',
  CutOver: 'CutOver',
  Completed: 'Completed',
};

/** Whether all of the app is where its spec asks, by a status that has seen that spec. */
export function hasArrived(appMigration: AppMigration): boolean {
  const { spec, status } = appMigration;
  // A cut-over app keeps its phase while a source that came later waits for its own handover.
  const isPartial = findCondition(status?.conditions, 'Ready')?.status === 'False';
  return isObserved(appMigration) && phaseOf(appMigration) === PHASE_AT_REST[spec.state] && !isPartial;
}

function failureOf({ status }: AppMigration, expectation: Expectation): string | undefined {
  const { asked, waitedMs, migration, toleratedAborts = 0 } = expectation;
  if (status === undefined || status.handover !== undefined) return undefined;
  const last = status.lastHandover;
  const isNew = last?.finishedAt !== asked.status?.lastHandover?.finishedAt;
  // The abort of a handover that went the other way is a step towards this request.
  const direction = asked.spec.state === 'Mirrored' ? 'Rollback' : 'Cutover';
  if (last?.result === 'Aborted' && last.direction === direction && isNew && last.aborts > toleratedAborts)
    return `the handover was aborted, and the app is as before: ${last.message}`;
  const ready = findCondition(status.conditions, 'Ready');
  const stall = migration && stallOf(migration);
  if (stall && ready?.reason === 'MigrationStalled') return `the Migration is stalled: ${stall.message}`;
  if (ready?.reason === 'ManifestsNotSwitched' || ready?.reason === ORIGINALS_KEPT) return ready.message;
  if (ready?.reason === SHARED_IN_USE && waitedMs > PATIENCE_MS) return ready.message;
  const mayPass = (reason: string): boolean => waitedMs <= (PATIENCE_WITH[reason] ?? -1);
  return Object.keys(status.findingReasons ?? {}).every(mayPass) ? undefined : (ready?.message ?? '');
}

export function arrivalOf(appMigration: AppMigration, expectation: Expectation): Arrival {
  const { metadata, spec, status } = appMigration;
  const { asked, inAnyState, isThere = hasArrived } = expectation;
  const predatesRequest =
    metadata.uid === asked.metadata.uid && (metadata.generation ?? 0) < (asked.metadata.generation ?? 0);
  if (predatesRequest || !isObserved(appMigration))
    return { type: 'waiting', why: 'waiting for its turn with the controller' };
  if (!inAnyState && spec.state !== asked.spec.state && spec.state !== 'Completed')
    return { type: 'failed', why: `somebody set it to ${spec.state} meanwhile` };
  if (isThere(appMigration)) return { type: 'arrived' };
  const failure = failureOf(appMigration, expectation);
  if (failure !== undefined) return { type: 'failed', why: failure };
  return { type: 'waiting', why: findCondition(status?.conditions, 'Ready')?.message ?? '' };
}
