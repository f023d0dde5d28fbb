import type { AppMigration } from '../../api/app-migration.ts';
import { APP_MIGRATIONS } from '../../api/app-migration.ts';
import type { KubeObject, Resource } from '../../api/object.ts';
import { equal } from '../../data/json.ts';
import type { KubeClient } from '../../kube/client.ts';
import { isConflict, isNotFound } from '../../kube/errors.ts';
import type { Repoint } from '../model/actions.ts';
import { isFailedTest } from './patches.ts';
import { Stale } from './backend.ts';

const READ = { metadataOnly: true, urgent: true };

async function isUnchanged(client: KubeClient, appMigration: AppMigration | undefined): Promise<boolean> {
  const stored = appMigration && (await client.get(APP_MIGRATIONS, appMigration.metadata, READ));
  return stored?.metadata.resourceVersion === appMigration?.metadata.resourceVersion;
}

/**
 * Gives a child its new owners, and returns it, or nothing if it is gone. A child that has changed is
 * patched all the same if its owners have not, and if `appMigration`, on which the move was decided, is unchanged.
 */
export async function repoint(
  client: KubeClient,
  resource: Resource,
  move: Repoint,
  appMigration: AppMigration | undefined,
): Promise<KubeObject | undefined> {
  const { child, owners, dryRun } = move;
  const { uid, resourceVersion, ownerReferences } = child.metadata;
  const options = { urgent: true, dryRun };
  try {
    const metadata = { resourceVersion: dryRun ? undefined : resourceVersion, ownerReferences: owners };
    return await client.patch(resource, child.metadata, { metadata }, options);
  } catch (error) {
    if (!isConflict(error) && !isNotFound(error)) throw error;
  }
  const current = await client.get(resource, child.metadata, READ);
  if (current?.metadata.uid !== uid) return undefined;
  if (
    !equal(current?.metadata.ownerReferences, ownerReferences) ||
    !(await isUnchanged(client, appMigration))
  )
    throw new Stale(current);
  const operations = [
    { op: 'test', path: '/metadata/uid', value: uid },
    { op: 'test', path: '/metadata/ownerReferences', value: ownerReferences },
    { op: 'replace', path: '/metadata/ownerReferences', value: owners },
  ];
  return client.patch(resource, child.metadata, operations, options).catch((error: unknown) => {
    throw isFailedTest(error) || isNotFound(error) ? new Stale() : error;
  });
}
