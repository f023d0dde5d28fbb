import type { AppMigration } from '../api/app-migration.ts';
import { APP_MIGRATIONS } from '../api/app-migration.ts';
import type { KubeClient, Options } from '../kube/client.ts';
import { hasCode, isConflict, isNotFound } from '../kube/errors.ts';
import type { RecordAction } from './actions.ts';
import { Stale } from './writes.ts';

/** A record with no UID exists only in memory, because its namespace takes no new objects. */
export function isStored(record: AppMigration | undefined): record is AppMigration {
  return record?.metadata.uid !== undefined;
}

async function create(
  client: KubeClient,
  record: AppMigration,
  controllerNamespace: string,
  options: Options,
): Promise<AppMigration> {
  try {
    return await client.create<AppMigration>(APP_MIGRATIONS, record, options);
  } catch (error) {
    const isDying =
      isNotFound(error) ||
      (hasCode(error, 403) && error.causes.some(({ reason }) => reason === 'NamespaceTerminating'));
    // A handover in a dying namespace must still be settled, or its finalizers would hold the namespace.
    if (isDying && record.metadata.namespace !== controllerNamespace) return record;
    throw isConflict(error) ? new Stale() : error;
  }
}

async function change(
  client: KubeClient,
  action: Exclude<RecordAction, { type: 'createRecord' }>,
  record: AppMigration,
  options: Options,
): Promise<AppMigration | undefined> {
  const { metadata } = record;
  if (action.type === 'deleteRecord')
    return client.delete(APP_MIGRATIONS, metadata, options).then(() => undefined);
  if (action.type === 'amend') {
    const patch = { metadata: { resourceVersion: metadata.resourceVersion }, spec: action.spec };
    return client.patch<AppMigration>(APP_MIGRATIONS, metadata, patch, options);
  }
  const reported = { ...record, metadata: { ...metadata, managedFields: undefined }, status: action.status };
  if (metadata.uid === undefined) return reported;
  return client.update<AppMigration>(APP_MIGRATIONS, reported, { ...options, subresource: 'status' });
}

/** The record after the action. Each write is conditional, which is what makes commit and abort compete. */
export async function writeRecord(
  client: KubeClient,
  action: RecordAction,
  record: AppMigration | undefined,
  options: Options & { controllerNamespace: string },
): Promise<AppMigration | undefined> {
  const { urgent, controllerNamespace } = options;
  if (action.type === 'createRecord') return create(client, action.record, controllerNamespace, { urgent });
  return (
    record &&
    change(client, action, record, { urgent }).catch((error: unknown) => {
      throw isConflict(error) || isNotFound(error) ? new Stale() : error;
    })
  );
}
