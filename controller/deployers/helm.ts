import type { Tracker } from '../api/deploy-tools.ts';
import type { KubeObject, ObjectName, Resource, TypeRef } from '../api/object.ts';
import { groupKind, objectKey } from '../api/object.ts';
import type { JsonObject } from '../data/json.ts';
import { READ } from '../kube/rbac.ts';
import { SECRETS } from '../kube/resources.ts';
import type { Deployer, Listed } from './deployer.ts';

/** An object in a release's manifest. Helm deletes it on uninstall unless it is `kept`. */
export type HelmObject = TypeRef & { metadata: ObjectName; kept: boolean; manifest: JsonObject };
export type HelmRevision = {
  namespace: string;
  name: string;
  revision: number;
  status: string;
  objects: HelmObject[];
};

export const RELEASE_SELECTOR = 'owner=helm,version';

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

      objects[key] = { named: true, manifest: isAtRest ? object.manifest : undefined };
    }
  }
  return { type: 'listed', objects };
}

export const HELM: Deployer = {
  trackerOf,
  storage: {
    resource: SECRETS,
    labelSelector: RELEASE_SELECTOR,
    trackerName: ({ metadata }) => metadata.labels?.['name'] ?? '',
  },
  permissions: [{ resource: SECRETS, verbs: READ }],
};
