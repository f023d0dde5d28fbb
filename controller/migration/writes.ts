// Every write that shadowshift makes to a Migration's status and finalizer.
import type { Migration, MigrationStatus } from '../api/migration.ts';
import { MIGRATION_FINALIZER, MIGRATIONS } from '../api/migration.ts';
import type { Json, JsonObject } from '../data/json.ts';
import { equal, isObject, keysOf } from '../data/json.ts';
import type { KubeClient } from '../kube/client.ts';
import { retryOnConflict } from '../kube/conflict.ts';
import { setFinalizer } from '../kube/finalizers.ts';

/** The merge patch that turns `before` into exactly `after`. */
function replacing(before: Json | undefined, after: Json | undefined): Json {
  if (!isObject(before) || !isObject(after)) return after ?? null;
  const keys = [...keysOf(before), ...keysOf(after)];
  return Object.fromEntries(keys.map((key) => [key, replacing(before[key], after[key])]));
}

/**
 * Replaces the given fields of the status, if they differ; an undefined one is removed. It never writes to a
 * successor of the same name. With `ifUnchanged`, any change to the Migration since it was read is a conflict.
 */
export async function writeStatus(
  client: KubeClient,
  migration: Migration,
  fields: MigrationStatus,
  { ifUnchanged = false } = {},
): Promise<Migration> {
  const before: JsonObject = migration.status ?? {};
  if (equal({ ...before, ...fields }, before)) return migration;
  const { name, uid, resourceVersion } = migration.metadata;
  const status = Object.fromEntries(
    Object.entries<Json | undefined>(fields).map(([key, value]) => [key, replacing(before[key], value)]),
  );
  const patch = { metadata: ifUnchanged ? { uid, resourceVersion } : { uid }, status };
  return client.patch<Migration>(MIGRATIONS, { name }, patch, { subresource: 'status', urgent: true });
}

export function setMigrationFinalizer(
  client: KubeClient,
  migration: Migration,
  present: boolean,
): Promise<Migration> {
  return setFinalizer(client, MIGRATIONS, migration, { finalizer: MIGRATION_FINALIZER, present });
}

/** For a command that does the controller's last step in its place. */
export function dropFinalizer(client: KubeClient, name: string): Promise<void> {
  return retryOnConflict(async () => {
    const migration = await client.get<Migration>(MIGRATIONS, { name });
    if (migration) await setMigrationFinalizer(client, migration, false);
  });
}
