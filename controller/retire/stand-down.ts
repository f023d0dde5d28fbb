import type { AppMigration } from '../api/app-migration.ts';
import { APP_MIGRATIONS, MIGRATION_LABEL } from '../api/app-migration.ts';
import type { Migration } from '../api/migration.ts';
import { isRetired, MIGRATION_FINALIZER, MIGRATIONS, RETIRED_ANNOTATION } from '../api/migration.ts';
import type { StringMap } from '../api/object.ts';
import { liftFence } from '../fence/fence.ts';
import type { KubeClient } from '../kube/client.ts';
import { retryOnConflict } from '../kube/conflict.ts';
import { inParallel } from '../kube/parallel.ts';
import { waitFor } from '../kube/wait.ts';
import { hasTargetCluster } from './old-api.ts';

/** How long a controller gets to stand down by itself, before it is taken not to be running. */
const CONTROLLER_GRACE_MS = 3000;

export async function annotate(
  client: KubeClient,
  { metadata }: Migration,
  annotations: StringMap,
): Promise<void> {
  await client.patch(MIGRATIONS, metadata, { metadata: { uid: metadata.uid, annotations } });
}

/** Ends the Migration and lifts its fence, with the controller's help or without it. */
export async function standDown(client: KubeClient, migration: Migration): Promise<void> {
  const { name } = migration.metadata;
  if (!isRetired(migration))
    await annotate(client, migration, { [RETIRED_ANNOTATION]: new Date().toISOString() });
  const held = async (): Promise<Migration | undefined> => {
    const live = await client.get<Migration>(MIGRATIONS, { name });
    return live?.metadata.finalizers?.includes(MIGRATION_FINALIZER) ? live : undefined;
  };
  await waitFor(async () => (await held()) === undefined, { timeoutMs: CONTROLLER_GRACE_MS });
  await liftFence(client, name);
  // Only a controller can reach the fence in the other cluster, and the finalizer is its reminder.
  if (hasTargetCluster(migration)) return;
  await retryOnConflict(async () => {
    const { resourceVersion, finalizers } = (await held())?.metadata ?? {};
    const others = finalizers?.filter((finalizer) => finalizer !== MIGRATION_FINALIZER);
    if (others)
      await client.patch(MIGRATIONS, { name }, { metadata: { resourceVersion, finalizers: others } });
  });
}

export async function removeRecords(client: KubeClient, migration: string): Promise<void> {
  const labelSelector = `${MIGRATION_LABEL}=${migration}`;
  const { items } = await client.list<AppMigration>(APP_MIGRATIONS, { labelSelector, metadataOnly: true });
  await inParallel(items, ({ metadata: { name, namespace, uid } }) =>
    client.delete(APP_MIGRATIONS, { name, namespace, uid }),
  );
}
