import type { CustomResource, KubeObject, Resource, TypeRef } from '../api/object.ts';
import { groupKind, groupOf, versionOf } from '../api/object.ts';
import type { JsonObject } from '../data/json.ts';
import type { KubeClient } from './client.ts';
import { isNotFound } from './errors.ts';
import { apiPath } from './paths.ts';
import { CRDS } from './resources.ts';

type ApiResource = { name: string; kind: string; namespaced: boolean; verbs?: string[] };
type ApiGroup = { versions: { groupVersion: string }[]; preferredVersion?: { groupVersion: string } };
type CrdSpec = {
  group: string;
  scope: string;
  names: { kind: string; plural: string };
  versions: {
    name: string;
    served: boolean;
    subresources?: JsonObject;
    schema?: { openAPIV3Schema?: JsonObject };
  }[];
};

const EVENT_KINDS = new Set(['Event', 'Event.events.k8s.io']);

/** The kinds of one group version that support all of `verbs`; none if it is not served. */
async function resourcesAt(client: KubeClient, apiVersion: string, verbs: string[]): Promise<Resource[]> {
  try {
    const reply = (await client.request({ method: 'GET', path: apiPath(apiVersion) })) as {
      resources?: ApiResource[];
    };
    return (reply.resources ?? [])
      .filter((entry) => !entry.name.includes('/') && verbs.every((verb) => entry.verbs?.includes(verb)))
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
  const { groups } = (await client.request({ method: 'GET', path: '/apis' })) as { groups: ApiGroup[] };
  const ordered = groups.flatMap((group) => [group.preferredVersion ?? [], group.versions].flat());
  const apiVersions = [...new Set(['v1', ...ordered.map((version) => version.groupVersion)])];
  const answers = await Promise.allSettled(
    apiVersions.map((apiVersion) => resourcesAt(client, apiVersion, ['list', 'watch'])),
  );
  const byKind = new Map<string, Resource>();
  for (const resource of answers.flatMap((answer) => (answer.status === 'fulfilled' ? answer.value : []))) {
    const key = groupKind(resource);
    if (!byKind.has(key) && !EVENT_KINDS.has(key)) byKind.set(key, resource);
  }
  const failed = apiVersions.filter((_, index) => answers[index]?.status === 'rejected');
  return { resources: [...byKind.values()], failed };
}

export async function findResource(client: KubeClient, type: TypeRef): Promise<Resource | undefined> {
  return (await resourcesAt(client, type.apiVersion, [])).find((resource) => resource.kind === type.kind);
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
