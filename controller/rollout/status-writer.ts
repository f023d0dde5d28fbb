import type { Migration } from '../api/migration.ts';
import { MIGRATIONS } from '../api/migration.ts';
import type { RolloutStatus } from '../api/rollout-status.ts';
import type { Json, JsonObject } from '../data/json.ts';
import { equal, isObject, keysOf } from '../data/json.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Occurrence } from '../kube/events.ts';
import { recordEvent } from '../kube/events.ts';

/** The merge patch that turns `before` into exactly `after`. */
function replacing(before: Json | undefined, after: Json | undefined): Json {
  if (!isObject(before) || !isObject(after)) return after ?? null;
  const keys = [...keysOf(before), ...keysOf(after)];
  return Object.fromEntries(keys.map((key) => [key, replacing(before[key], after[key])]));
}

/** The part of a status that later decisions rest on. The rest is counted afresh in every pass. */
function memoryOf(status: RolloutStatus | undefined): JsonObject | undefined {
  if (status === undefined) return undefined;
  const { policy, policyGeneration, observedGeneration, phase, wave, halt, resumes, resumedAt } = status;
  const waves = status.waves.slice(0, wave).map(({ state, size, movedAt }) => ({ state, size, movedAt }));
  return { policy, policyGeneration, observedGeneration, phase, halt, resumes, resumedAt, waves };
}

export function changesCourse(before: RolloutStatus | undefined, after: RolloutStatus | undefined): boolean {
  return !equal(memoryOf(before), memoryOf(after));
}

function eventFor(before: RolloutStatus | undefined, after: RolloutStatus): Occurrence | undefined {
  const { phase, wave, waves, waitingFor, policy } = after;
  if (phase === before?.phase && wave === before.wave) return undefined;
  if (phase === 'Progressing') {
    const message = `wave ${wave} of ${waves.length} is under way`;
    return wave === 0 ? undefined : { type: 'Normal', reason: 'RolloutProgressing', message };
  }
  const message = waitingFor?.message ?? `every wave of the policy ${policy} is done`;
  return { type: phase === 'Halted' ? 'Warning' : 'Normal', reason: `Rollout${phase}`, message };
}

/** Fails with a conflict if the Migration has changed since the decision. */
export async function writeStatus(
  client: KubeClient,
  migration: Migration,
  rollout: RolloutStatus | undefined,
): Promise<Migration> {
  const { name, resourceVersion } = migration.metadata;
  const before = migration.status?.rollout;
  const patch = { metadata: { resourceVersion }, status: { rollout: replacing(before, rollout) } };
  const stored = await client.patch<Migration>(MIGRATIONS, { name }, patch, { subresource: 'status' });
  const event = rollout && eventFor(before, rollout);
  if (event) await recordEvent(client, stored, event);
  return stored;
}
