import type { Finding } from '../api/finding.ts';
import { withoutMarks } from '../api/marks.ts';
import type { KubeObject } from '../api/object.ts';
import type { KubeClient, WriteOptions } from '../kube/client.ts';
import type { ApiError } from '../kube/errors.ts';
import { hasCode, isConflict, isTransient } from '../kube/errors.ts';
import { compareStored } from '../parity/compare.ts';
import { explainRefusal, isAboutUnknownFields, lostValues } from '../parity/rejection.ts';
import type { ObjectAction } from './actions.ts';
import { contendedPatch, metadataPatch } from './patches.ts';

export type Write = Exclude<ObjectAction, { type: 'repoint' }>;

/** The decision rested on an object that has changed since. */
export class Stale extends Error {}

async function mark(
  client: KubeClient,
  write: Write & { type: 'mark' },
  options: WriteOptions,
): Promise<KubeObject> {
  const { kind, before, object } = write;
  try {
    return await client.patch(
      kind.resource,
      before.metadata,
      metadataPatch(before, object, write.dryRun),
      options,
    );
  } catch (error) {
    if (!isConflict(error) || !write.contended) throw error;
  }
  try {
    return await client.patch(kind.resource, before.metadata, contendedPatch(before, object), options);
  } catch (error) {
    // A failed test is a 422 that names no field.
    throw hasCode(error, 422) && error.causes.length === 0 ? new Stale() : error;
  }
}

/** Returns what the server stored, or nothing after a delete. */
export async function send(
  client: KubeClient,
  write: Write,
  urgent: boolean,
): Promise<KubeObject | undefined> {
  const { kind, object, dryRun, lenient } = write;
  const options: WriteOptions = { urgent, dryRun, validation: lenient ? 'Ignore' : 'Strict' };
  if (write.type === 'create') return client.create(kind.resource, object, options);
  if (write.type === 'mark') return mark(client, write, { urgent, dryRun });
  if (write.type === 'delete') {
    await client.delete(kind.resource, object.metadata, { urgent, propagation: 'Background' });
    return undefined;
  }
  return client.update(kind.resource, object, {
    ...options,
    subresource: write.type === 'updateStatus' ? 'status' : undefined,
  });
}

/** Everything that is wrong with a refused write. The server stops at unknown fields, so a dry run asks for the rest. */
export async function explain(client: KubeClient, write: Write, refusal: ApiError): Promise<Finding[]> {
  const { object, route } = write;
  const named = explainRefusal(refusal, object, route);
  if (!isAboutUnknownFields(refusal)) return named;
  try {
    const stored = (await send(client, { ...write, dryRun: true, lenient: true }, false)) ?? object;
    const part = write.type === 'updateStatus' ? 'status' : 'content';
    const found = route
      ? compareStored(withoutMarks(object), withoutMarks(stored), route, part)
      : lostValues(object, stored);
    return found.length > 0 ? found : named;
  } catch (error) {
    if (isTransient(error) || isConflict(error)) return named;
    return [...named, ...explainRefusal(error as ApiError, object, route)];
  }
}

/** Whether a copy that cannot be updated, because a field is immutable, could be made anew. */
export async function couldBeCreated(client: KubeClient, { kind, object }: Write): Promise<boolean> {
  const { name, namespace, labels, annotations } = object.metadata;
  const fresh = { ...object, metadata: { name, namespace, labels, annotations } };
  // Validation comes before storage, so "already exists" means that it passed.
  return client
    .create(kind.resource, fresh, { dryRun: true, validation: 'Strict' })
    .then(() => true, isConflict);
}
