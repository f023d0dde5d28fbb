import type { Finding } from '../api/finding.ts';
import { withoutMarks } from '../api/marks.ts';
import type { KubeObject } from '../api/object.ts';
import type { KubeClient, WriteOptions } from '../kube/client.ts';
import { ApiError, isConflict, isTransient } from '../kube/errors.ts';
import { compareStored } from '../parity/compare.ts';
import { explainRefusal, isAboutUnknownFields, lostValues } from '../parity/rejection.ts';
import type { ObjectAction } from './actions.ts';
import { contendedPatch, isFailedTest, metadataPatch } from './patches.ts';

export type Write = Exclude<ObjectAction, { type: 'repoint' }>;

/** The decision rested on an object that has changed since. */
export class Stale extends Error {
  /** The object as it is now, if that is known. */
  readonly current: KubeObject | undefined;

  constructor(current?: KubeObject) {
    super('an object changed while it was being worked on');
    this.current = current;
  }
}

/** The server's considered "no". Whatever else went wrong is thrown on. */
export function refusalOf(error: unknown): ApiError {
  if (isConflict(error)) throw new Stale();
  if (!(error instanceof ApiError) || error.code === 401) throw error;
  if (isTransient(error) && !error.message.includes('request is too large')) throw error;
  return error;
}

async function sendGuarded(
  client: KubeClient,
  write: Write,
  options: WriteOptions,
): Promise<KubeObject | undefined> {
  const {
    kind: { resource },
    object,
  } = write;
  if (write.type === 'create') return client.create(resource, object, options);
  if (write.type === 'mark')
    return client.patch(
      resource,
      object.metadata,
      metadataPatch(write.before, object, write.dryRun),
      options,
    );
  if (write.type === 'delete')
    return client
      .delete(resource, object.metadata, { ...options, propagation: 'Background' })
      .then(() => undefined);
  return client.update(resource, object, {
    ...options,
    subresource: write.type === 'updateStatus' ? 'status' : undefined,
  });
}

/** Returns what the server stored, or nothing after a delete. */
export async function send(
  client: KubeClient,
  write: Write,
  urgent: boolean,
): Promise<KubeObject | undefined> {
  const { kind, object, contended, dryRun, lenient } = write;
  const validation = write.type === 'mark' ? undefined : lenient ? 'Ignore' : 'Strict';
  const options: WriteOptions = { urgent, dryRun, validation };
  try {
    return await sendGuarded(client, write, options);
  } catch (error) {
    if (!isConflict(error) || contended === undefined) throw error;
    // A failed test is the same conflict, only narrower.
    return client
      .patch(kind.resource, object.metadata, contendedPatch(contended, object), options)
      .catch((next: unknown) => Promise.reject(isFailedTest(next) ? error : next));
  }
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
