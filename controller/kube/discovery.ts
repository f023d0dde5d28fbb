import type { V1APIResource, V1CustomResourceDefinitionNames } from '@kubernetes/client-node';
import type { CustomResource, KubeObject, Resource, TypeRef } from '../api/object.ts';
import { groupKind, groupOf, versionOf } from '../api/object.ts';
import { UserError } from '../data/errors.ts';
import type { Json, JsonObject } from '../data/json.ts';
import type { KubeClient } from './client.ts';
import { isNotFound } from './errors.ts';
import { apiPath } from './paths.ts';
import { CRDS } from './resources.ts';

type DiscoveredGroup = {
  metadata: { name?: string };
  versions?: {
    version: string;
    freshness?: string;
    resources?: { resource: string; responseKind?: { kind: string }; scope: string; verbs?: string[] }[];
  }[];
};
type CrdSpec = {
  group: string;
  scope: string;
  names: Pick<V1CustomResourceDefinitionNames, 'kind' | 'plural'>;
  versions: {
    name: string;
    served: boolean;
    subresources?: JsonObject;
    schema?: { openAPIV3Schema?: JsonObject };
  }[];
};

/** All groups in one reply, where plain discovery takes a request for each. */
const AGGREGATED = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json';
const EVENT_KINDS = new Set(['Event', 'Event.events.k8s.io']);

/** The kinds of one group version; none if it is not served. */
export async function resourcesAt(client: KubeClient, apiVersion: string): Promise<Resource[]> {
  try {
    const reply = (await client.request({ method: 'GET', path: apiPath(apiVersion) })) as {
      resources?: V1APIResource[];
    };
    return (reply.resources ?? [])
      .filter((entry) => !entry.name.includes('/'))
      .map(({ name, kind, namespaced }) => ({ apiVersion, kind, plural: name, namespaced }));
  } catch (error) {
    if (isNotFound(error)) return [];
    throw error;
  }
}

/**
 * Every kind that can be listed and watched, once, at the most preferred version that has it. Events are left
 * out. `failed` names the group versions that could not be asked: their kinds are unknown, not absent.
 */
export async function listableResources(
  client: KubeClient,
): Promise<{ resources: Resource[]; failed: string[] }> {
  const read = (path: string): Promise<Json> => client.request({ method: 'GET', path, accept: AGGREGATED });
  const documents = (await Promise.all([read('/api'), read('/apis')])) as { items?: DiscoveredGroup[] }[];
  const byKind = new Map<string, Resource>();
  const failed: string[] = [];
  for (const { items } of documents) {
    if (items === undefined)
      throw new UserError(`${client.server} is too old: shadowshift needs Kubernetes 1.30 or later`);
    // A group lists its versions in order of preference.
    for (const { metadata, versions = [] } of items) {
      for (const { version, freshness, resources = [] } of versions) {
        const apiVersion = metadata.name ? `${metadata.name}/${version}` : version;
        if (freshness === 'Stale') failed.push(apiVersion);
        for (const { resource: plural, responseKind, scope, verbs } of resources) {
          const resource = {
            apiVersion,
            kind: responseKind?.kind ?? '',
            plural,
            namespaced: scope === 'Namespaced',
          };
          const key = groupKind(resource);
          const isListable = verbs?.includes('list') && verbs.includes('watch');
          if (isListable && !byKind.has(key) && !EVENT_KINDS.has(key)) byKind.set(key, resource);
        }
      }
    }
  }
  return { resources: [...byKind.values()], failed };
}

export async function findResource(client: KubeClient, type: TypeRef): Promise<Resource | undefined> {
  return (await resourcesAt(client, type.apiVersion)).find((resource) => resource.kind === type.kind);
}

/** What a CRD says about one of its versions, if it serves that version. */
export function customResourceOf(crd: KubeObject, apiVersion: string): CustomResource | undefined {
  const { group, scope, names, versions } = crd['spec'] as CrdSpec;
  const version = versions.find(({ name, served }) => served && name === versionOf(apiVersion));
  if (!version || group !== groupOf(apiVersion)) return undefined;
  return {
    apiVersion,
    kind: names.kind,
    plural: names.plural,
    namespaced: scope === 'Namespaced',
    hasStatus: version.subresources?.['status'] !== undefined,
    hasScale: version.subresources?.['scale'] !== undefined,
    schema: version.schema?.openAPIV3Schema,
  };
}

export function isEstablished(crd: KubeObject): boolean {
  const status = crd['status'] as { conditions?: { type: string; status: string }[] | null } | undefined;
  return status?.conditions?.some((each) => each.type === 'Established' && each.status === 'True') ?? false;
}

/** The established kinds served at `apiVersion`. Only that group's CRDs are read in full: others may be huge. */
export async function customResources(client: KubeClient, apiVersion: string): Promise<CustomResource[]> {
  const { items } = await client.list(CRDS, { metadataOnly: true });
  const names = items
    .map((crd) => crd.metadata.name)
    .filter((name) => name.slice(name.indexOf('.') + 1) === groupOf(apiVersion));
  const crds = await Promise.all(names.map((name) => client.get(CRDS, { name })));
  return crds.flatMap((crd) => (crd && isEstablished(crd) && customResourceOf(crd, apiVersion)) || []);
}
