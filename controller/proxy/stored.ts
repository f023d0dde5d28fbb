import type { KubeObject, ObjectMeta, ObjectName, OwnerReference, Resource } from '../api/object.ts';
import { groupOf, qualifiedName } from '../api/object.ts';
import { parseJson } from '../data/json.ts';
import type { KubeClient } from '../kube/client.ts';
import { METADATA } from '../kube/client.ts';
import { findResource } from '../kube/discovery.ts';
import { hasCode, unlessUnreadable } from '../kube/errors.ts';
import { collectionPath, fieldIs, objectPath, withQuery } from '../kube/paths.ts';
import type { Route } from './rewrite/route.ts';
import { apiVersionOf, selectionOf } from './rewrite/route.ts';
import type { Scope } from './rewrite/scope.ts';
import type { Upstream } from './upstream.ts';

// The proxy's own reads, with the operator's rights.

export function resourceOf(route: Route): Resource {
  const served = route.scope.served.find((each) => qualifiedName(each) === route.resource);
  return {
    apiVersion: apiVersionOf(route),
    kind: route.kind ?? '',
    plural: route.plural,
    namespaced: served?.namespaced ?? route.namespace !== undefined,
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
    const page = await client
      .list(resource, { namespace, fieldSelector: fieldIs('metadata.name', name), metadataOnly: true })
      .catch(unlessUnreadable);
    return page ? page.items[0]?.metadata : 'forbidden';
  }
}

/** From the API server's cache, which answers sooner than etcd and may be behind. Undefined for any other answer. */
export async function readCachedMetadata(
  upstream: Upstream,
  resource: Resource,
  name: ObjectName,
): Promise<ObjectMeta | undefined> {
  const url = withQuery(objectPath(resource, name), { resourceVersion: 0 });
  const { code, bytes } = await upstream.fetch({ method: 'GET', url, headers: { accept: METADATA } });
  return code === 200 ? (parseJson(bytes.toString()) as KubeObject).metadata : undefined;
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

/** The objects of a kind that a request's namespace and selectors take, as they were at a version. */
export async function* listAt(
  client: KubeClient,
  resource: Resource,
  request: Route,
  resourceVersion: string,
  metadataOnly: boolean,
): AsyncIterable<KubeObject> {
  const accept = metadataOnly
    ? 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1'
    : undefined;
  const { namespace, ...selectors } = selectionOf(request);
  const [path, limit] = [collectionPath(resource, namespace), metadataOnly ? 500 : 100];
  let position: Record<string, string | undefined> = { resourceVersion, resourceVersionMatch: 'Exact' };
  do {
    const reply = await client.request({
      method: 'GET',
      path,
      accept,
      query: { ...selectors, limit, ...position },
    });
    const page = reply as { items: KubeObject[] | null; metadata: { continue?: string } };
    yield* page.items ?? [];
    position = { continue: page.metadata.continue };
  } while (position['continue']);
}

/** The object of that name, if a request's selectors take it. It needs no right to get. */
export async function findSelected(
  client: KubeClient,
  resource: Resource,
  request: Route,
  { name, namespace }: ObjectName,
): Promise<KubeObject | undefined> {
  const { labelSelector, fieldSelector: given } = selectionOf(request);
  const fieldSelector = [fieldIs('metadata.name', name), given || []].flat().join();
  return (await client.list(resource, { namespace, labelSelector, fieldSelector })).items[0];
}
