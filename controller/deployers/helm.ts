import type { Tracker } from '../api/deploy-tools.ts';
import type { KubeObject, Resource } from '../api/object.ts';
import { groupKind, groupOf, objectKey } from '../api/object.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasCode } from '../kube/errors.ts';
import { READ } from '../kube/rbac.ts';
import { CONFIG_MAPS, SECRETS } from '../kube/resources.ts';
import type { Deployer, Inventory, Listed } from './deployer.ts';
import type { HelmRevision } from './helm-releases.ts';
import { currentRevisions, readRevision, RELEASE_SELECTOR } from './helm-releases.ts';

function trackerOf({ metadata: { labels, annotations } }: KubeObject): Tracker | undefined {
  const [name, namespace] = ['name', 'namespace'].map((key) => annotations?.[`meta.helm.sh/release-${key}`]);
  if (!name || !namespace) return undefined;
  // By default Flux stores a Helm release beside its HelmRelease.
  const fluxNamespace = labels?.['helm.toolkit.fluxcd.io/namespace'] ?? namespace;
  return { tool: 'Helm', name, namespaces: [...new Set([namespace, fluxNamespace])] };
}

/** After a failed upgrade, Helm's next one starts from the deployed revision, so both count. */
export function releaseInventory(revisions: readonly HelmRevision[], kinds: readonly Resource[]): Listed {
  const objects: Listed['objects'] = {};
  const isAtRest = revisions.every(({ status }) => status === 'deployed');
  for (const revision of revisions.filter(({ status }) => status !== 'uninstalling')) {
    for (const object of revision.objects) {
      const kind = kinds.find((each) => groupKind(each) === groupKind(object));
      if (kind === undefined) continue;
      const { name, namespace } = object.metadata;
      const key = objectKey({
        ...kind,
        metadata: { name, namespace: kind.namespaced ? namespace : undefined },
      });
      const isComparable = isAtRest && object.apiVersion === kind.apiVersion;
      objects[key] = { named: true, manifest: isComparable ? object.manifest : undefined };
    }
  }
  return { type: 'listed', objects };
}

async function read(
  client: KubeClient,
  { name, namespaces }: Tracker & { name: string },
  kinds: readonly Resource[],
): Promise<Inventory> {
  const groups = [...new Set(kinds.map(({ apiVersion }) => groupOf(apiVersion)))];
  for (const resource of [SECRETS, CONFIG_MAPS]) {
    for (const namespace of namespaces) {
      const options = { namespace, labelSelector: `${RELEASE_SELECTOR},name=${name}`, metadataOnly: true };
      const { items } = await client.list(resource, options).catch((error: unknown) => {
        // Few store their Helm releases in ConfigMaps, so that right is optional.
        if (resource === CONFIG_MAPS && hasCode(error, 403)) return { items: [] };
        throw error;
      });
      if (items.length === 0) continue;
      const revisions = currentRevisions(items).map((stored) =>
        readRevision(client, resource, stored, groups),
      );
      return releaseInventory(await Promise.all(revisions), kinds);
    }
  }
  return { type: 'absent' };
}

export const HELM: Deployer = {
  trackerOf,
  storage: {
    resource: SECRETS,
    labelSelector: RELEASE_SELECTOR,
    trackerName: ({ metadata }) => metadata.labels?.['name'] ?? '',
  },
  permissions: [{ resource: SECRETS, verbs: READ }],
  read,
};
