import type { KubeObject, Resource } from '../api/object.ts';
import type { KubeClient } from './client.ts';

/** Adds or removes one finalizer. Fails with a conflict if the object has changed. */
export async function setFinalizer<T extends KubeObject>(
  client: KubeClient,
  resource: Resource,
  object: T,
  { finalizer, present, fieldManager }: { finalizer: string; present: boolean; fieldManager?: string },
): Promise<T> {
  const { resourceVersion, finalizers: before = [] } = object.metadata;
  if (before.includes(finalizer) === present) return object;
  const finalizers = present ? [...before, finalizer] : before.filter((each) => each !== finalizer);
  const patch = { metadata: { resourceVersion, finalizers } };
  return client.patch<T>(resource, object.metadata, patch, { fieldManager });
}
