import type { KubeObject, ObjectMeta, ObjectName, OwnerReference, Resource } from '../api/object.ts';
import { groupOf } from '../api/object.ts';
import type { KubeClient } from '../kube/client.ts';
import { findResource } from '../kube/discovery.ts';
import { hasCode } from '../kube/errors.ts';
import { unlessUnreadable } from './catalog.ts';
import type { Route } from './rewrite/route.ts';
import { apiVersionOf } from './rewrite/route.ts';
import type { Scope } from './rewrite/scope.ts';

// The proxy's own reads, with the operator's rights.

export function resourceOf(route: Route): Resource {
  return {
    apiVersion: apiVersionOf(route),
    kind: route.kind ?? '',
    plural: route.plural,
    namespaced: route.namespace !== undefined,
  };
}

/** Undefined if the object is absent, and 'forbidden' if the operator may neither get nor list it. */
export async function readMetadata(
  client: KubeClient,
  resource: Resource,
  { name, namespace }: ObjectName,
): Promise<ObjectMeta | undefined | 'forbidden'> {
  try {
    return (await client.get(resource, { name, namespace }, { metadataOnly: true }))?.metadata;
  } catch (error) {
    if (!hasCode(error, 403)) return unlessUnreadable(error);
    // An operator that reads through a cache needs no right to get.
    const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
    const page = await client
      .list(resource, { namespace, fieldSelector, metadataOnly: true })
      .catch(unlessUnreadable);
    return page ? page.items[0]?.metadata : 'forbidden';
  }
}

/** Undefined if the owner is gone, or cannot be read. */
export async function readOwner(
  client: KubeClient,
  scope: Scope,
  owner: OwnerReference,
  namespace: string | undefined,
): Promise<ObjectMeta | undefined> {
  const isKind = (each: Resource): boolean =>
    each.kind === owner.kind && groupOf(each.apiVersion) === groupOf(owner.apiVersion);
  const resource = scope.served.find(isKind) ?? (await findResource(client, owner));
  if (resource === undefined || (resource.namespaced && namespace === undefined)) return undefined;
  const metadata = await readMetadata(client, resource, { name: owner.name, namespace });
  return metadata !== 'forbidden' && metadata?.uid === owner.uid ? metadata : undefined;
}

/** The objects that a watch covers, as they were at the version where it starts. */
export async function* objectsAtStartOf(
  client: KubeClient,
  watch: Route,
  path: string,
): AsyncIterable<KubeObject> {
  const accept = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';
  const given = (name: string): string | undefined => watch.query.get(name) ?? undefined;
  const selection = {
    labelSelector: given('labelSelector'),
    fieldSelector: given('fieldSelector'),
    limit: 500,
  };
  let position: Record<string, string | undefined> = {
    resourceVersion: given('resourceVersion'),
    resourceVersionMatch: 'Exact',
  };
  do {
    const reply = await client.request({ method: 'GET', path, accept, query: { ...selection, ...position } });
    const page = reply as { items: KubeObject[] | null; metadata: { continue?: string } };
    yield* page.items ?? [];
    position = { continue: page.metadata.continue };
  } while (position['continue']);
}
