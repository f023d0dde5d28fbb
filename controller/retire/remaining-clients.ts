import type { KubeObject } from '../api/object.ts';
import { GROUP, objectKey } from '../api/object.ts';
import { isRetired } from '../api/migration.ts';
import { messageOf } from '../data/errors.ts';
import { plural, summarize } from '../data/text.ts';
import type { KubeClient } from '../kube/client.ts';
import type { PolicyRule } from '../kube/rbac.ts';
import { CLUSTER_ROLES, ROLES } from '../kube/resources.ts';
import type { OldApi } from './old-api.ts';

/** Only those who watch every kind, such as the garbage collector, have a reason to watch this one. */
const UNUSED_KIND = 'podtemplates.';
const WATCHED_BY_CONTROLLER = `registrations.${GROUP}`;

/** Open watches by PLURAL.GROUP, from the API server's metrics. */
function watchCounts(metrics: string): Map<string, number> {
  const counts = new Map<string, number>();
  const series =
    /^apiserver_longrunning_requests\{.*\bgroup="([^"]*)".*\bresource="([^"]*)".*\bverb="WATCH".*\} (\S+)$/gm;
  for (const [, group, resource, count] of metrics.matchAll(series)) {
    const name = `${resource}.${group}`;
    counts.set(name, (counts.get(name) ?? 0) + Number(count));
  }
  return counts;
}

async function watchWarnings(client: KubeClient, { migration, crds }: OldApi): Promise<string[]> {
  const counts = watchCounts(await client.readText('/metrics'));
  const ofEveryKind = counts.get(UNUSED_KIND) ?? 0;
  const isReconciled = !isRetired(migration) && (counts.get(WATCHED_BY_CONTROLLER) ?? 0) > ofEveryKind;
  // Without childKinds, the controller is among those who watch every kind.
  const expected = ofEveryKind + (isReconciled && migration.spec.childKinds?.length ? 1 : 0);
  const watched = crds.flatMap(({ metadata: { name } }) => {
    const others = (counts.get(name) ?? 0) - expected;
    return others > 0 ? `${name} (${plural(others, 'watch', 'watches')})` : [];
  });
  if (watched.length === 0) return [];
  return [
    `A client still watches ${summarize(watched)}. Stop or upgrade it first: once a kind that it needs is gone, it may not start again.`,
  ];
}

async function roleWarnings(client: KubeClient, { crds }: OldApi): Promise<string[]> {
  const namesOldApi = ({ apiGroups = [], resources = [] }: Partial<PolicyRule>): boolean =>
    crds.some(
      ({ spec }) =>
        apiGroups.includes(spec.group) &&
        resources.some((resource) => ['*', spec.names.plural].includes(resource.split('/')[0] ?? '')),
    );
  // An aggregated role only repeats the rules of others.
  const isUsers = (role: KubeObject): boolean =>
    !role['aggregationRule'] && !role.metadata.name.startsWith('shadowshift');
  const lists = await Promise.all([client.list(CLUSTER_ROLES), client.list(ROLES)]);
  const roles = lists
    .flatMap(({ items }) => items)
    .filter((role) => isUsers(role) && ((role['rules'] ?? []) as PolicyRule[]).some(namesOldApi))
    .map((role) => objectKey({ ...role, apiVersion: 'v1' }));
  if (roles.length === 0) return [];
  return [
    `The old API is still named by ${summarize(roles, 5)}. Check that whoever is bound to it can do without.`,
  ];
}

/** Signs that something still needs the old API. Neither proves it, so neither blocks. */
export async function remainingClients(client: KubeClient, { migration, crds }: OldApi): Promise<string[]> {
  const api = { migration, crds: crds.filter(({ spec }) => spec.versions.some(({ served }) => served)) };
  if (api.crds.length === 0) return [];
  const unknown = (question: string) => (error: unknown) => [
    `It is unknown whether ${question} the old API: ${messageOf(error)}`,
  ];
  return [
    ...(await watchWarnings(client, api).catch(unknown('a client still watches'))),
    ...(await roleWarnings(client, api).catch(unknown('a Role still names'))),
  ];
}
