import type { AppMigration, AppMigrationSpec, AppState } from '../../api/app-migration.ts';
import { findCondition } from '../../api/conditions.ts';

export type SpecPatch = { [Field in keyof AppMigrationSpec]?: AppMigrationSpec[Field] | null };

/** What a command asks of one app, and how to tell when it has happened. */
export type Goal = {
  /** As in "shop is cut over". */
  done: string;
  /** Why it cannot even be asked. */
  refusal?(record: AppMigration): string | undefined;
  request(record: AppMigration): SpecPatch;
  reached(record: AppMigration): boolean;
  /** Whether a request that has failed can still be taken back without moving the app. */
  revocable(record: AppMigration): boolean;
};

const isAt = (side: 'Source' | 'Target', { status }: AppMigration): boolean =>
  (status?.active ?? 'Source') === side && status?.handover === undefined;

export const CUTOVER: Goal = {
  done: 'cut over',
  request: ({ spec }) => ({ state: spec.state === 'Mirrored' ? 'CutOver' : spec.state }),
  reached: ({ status }) => ['CutOver', 'Completing', 'Completed'].includes(status?.phase ?? ''),
  revocable: (record) => isAt('Source', record),
};

export function rollback(discardEdits: boolean): Goal {
  return {
    done: 'on the old API',
    refusal: ({ status }) =>
      status?.completing ? 'it is completed: its originals are deleted, and there is no way back' : undefined,
    request: (record) => ({
      state: 'Mirrored',
      hold: true,
      resolve: discardEdits && !isAt('Source', record) ? 'Source' : undefined,
    }),
    reached: (record) => isAt('Source', record),
    revocable: (record) => isAt('Target', record),
  };
}

export function completion(children: AppMigrationSpec['children']): Goal {
  return {
    done: 'completed',
    refusal: (record) =>
      isAt('Target', record) && record.spec.state !== 'Mirrored'
        ? undefined
        : 'it is not cut over; run shadowshift cutover first',
    request: () => ({ state: 'Completed', children }),
    reached: ({ status }) => status?.phase === 'Completed',
    revocable: ({ status }) => status?.completing !== true,
  };
}

function isDisputed({ status }: AppMigration): boolean {
  return ['Conflict', 'RulesChanged'].some((reason) => status?.findingReasons?.[reason] !== undefined);
}

export function resolution(side: 'Source' | 'Target'): Goal {
  return {
    done: `settled in favour of the ${side.toLowerCase()}`,
    refusal: (record) => (isDisputed(record) ? undefined : 'it has no conflict to settle'),
    request: () => ({ resolve: side }),
    reached: (record) => record.spec.resolve === undefined && !isDisputed(record),
    revocable: ({ status }) => status?.handover === undefined,
  };
}

export type Verdict = { type: 'reached' } | { type: 'failed' | 'waiting'; why: string };

/** How long a failing read or webhook may be retried before the command gives up on the app. */
const PATIENCE_MS = 15_000;

/** `asked` is the record as the request left it. */
export function judge(goal: Goal, asked: AppMigration, record: AppMigration, waitedMs: number): Verdict {
  const { spec, status, metadata } = record;
  if (status?.observedGeneration !== metadata.generation || status === undefined) {
    return { type: 'waiting', why: 'waiting for its turn with the controller' };
  }
  const state: AppState = asked.spec.state;
  if (spec.state !== state && spec.state !== 'Completed')
    return { type: 'failed', why: `somebody set it to ${spec.state} meanwhile` };
  if (goal.reached(record)) return { type: 'reached' };
  const why = findCondition(status.conditions, 'Ready')?.message ?? '';
  const last = status.lastHandover;
  if (
    last?.result === 'Aborted' &&
    last.finishedAt !== asked.status?.lastHandover?.finishedAt &&
    status.handover === undefined
  ) {
    return { type: 'failed', why: `the handover was aborted, and the app is as before: ${last.message}` };
  }
  const isUnknown = Object.keys(status.findingReasons ?? {}).every((reason) => reason === 'Unknown');
  const isBlocked = (status.findingCount ?? 0) > 0 && status.handover === undefined;
  return { type: isBlocked && (!isUnknown || waitedMs > PATIENCE_MS) ? 'failed' : 'waiting', why };
}
