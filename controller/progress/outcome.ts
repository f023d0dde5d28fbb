import { isRetired } from '../api/migration.ts';
import { findCondition } from '../api/conditions.ts';
import { RESUME_ANNOTATION } from '../api/rollout-status.ts';
import { summarize } from '../data/text.ts';
import { hasArrived } from './app-view.ts';
import type { MigrationRecords } from './snapshot.ts';
import { phaseOf, stallOf } from './snapshot.ts';

type Verdict = { result: 'Succeeded' | 'Failed' | 'Waiting'; message: string };
export type Outcome = Verdict & { done: number; total: number };

/** A Migration that is applied together with its CRDs stalls for a moment. */
const STALL_GRACE_MS = 30_000;

const waiting = (message: string): Verdict => ({ result: 'Waiting', message });
const UNSEEN = waiting('waiting for the controller to see the Migration');

function ofRollout({ migration }: MigrationRecords): Verdict {
  const rollout = migration.status?.rollout;
  if (!rollout || rollout.observedGeneration !== migration.metadata.generation) return UNSEEN;
  if (rollout.phase === 'Succeeded') return { result: 'Succeeded', message: 'the rollout succeeded' };
  if (!rollout.halt) return waiting(rollout.waitingFor?.message ?? rollout.phase);
  const resumed = migration.metadata.annotations?.[RESUME_ANNOTATION] === rollout.halt.token;
  return resumed
    ? waiting('resuming')
    : { result: 'Failed', message: `the rollout halted: ${rollout.halt.message}` };
}

function ofRequests({ migration, apps }: MigrationRecords): Verdict {
  const behind = apps.filter(
    (app) =>
      !hasArrived(app) ||
      (phaseOf(app) !== 'Completed' && app.status?.migrationGeneration !== migration.metadata.generation),
  );
  if (behind.length > 0) {
    return waiting(`waiting for ${summarize(behind.map((app) => `${app.spec.app} (${phaseOf(app)})`))}`);
  }
  // The controller may know of apps whose records have yet to reach us.
  const ready = findCondition(migration.status?.conditions, 'Ready');
  if (ready?.status !== 'True') return ready ? waiting(ready.message) : UNSEEN;
  if (migration.status?.apps?.total !== apps.length) return waiting('waiting for the list of apps');
  return { result: 'Succeeded', message: 'every app is where it was asked to be' };
}

function verdictOf(records: MigrationRecords, now: number): Verdict {
  const { metadata, spec, status } = records.migration;
  if (isRetired(records.migration)) return { result: 'Succeeded', message: 'the Migration is retired' };
  if (!status || status.observedGeneration !== metadata.generation) return UNSEEN;
  const stall = stallOf(records.migration);
  if (stall) {
    const lasting = now - Date.parse(stall.lastTransitionTime) >= STALL_GRACE_MS;
    return { result: lasting ? 'Failed' : 'Waiting', message: `the Migration is stalled: ${stall.message}` };
  }
  return spec.policy === undefined ? ofRequests(records) : ofRollout(records);
}

/** What `status --wait` makes of the present. A status that predates the spec, or a failed read, decides nothing. */
export function outcomeOf(records: MigrationRecords, now: number, readError?: Error): Outcome {
  const { migration, apps } = records;
  const done = apps.filter((app) =>
    migration.spec.policy === undefined ? hasArrived(app) : app.status?.active === 'Target',
  );
  const verdict = readError
    ? waiting(`cannot read the cluster: ${readError.message}`)
    : verdictOf(records, now);
  return { ...verdict, done: done.length, total: apps.length };
}
