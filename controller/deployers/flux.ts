import { z } from 'zod';
import type { KubeObject, Resource } from '../api/object.ts';
import { groupKind, isTerminating, objectKey } from '../api/object.ts';
import { READ } from '../kube/rbac.ts';
import type { Deployer, Inventory, Listing } from './deployer.ts';

export const KUSTOMIZATIONS: Resource = {
  apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
  kind: 'Kustomization',
  plural: 'kustomizations',
  namespaced: true,
};

const kustomization = z.object({
  spec: z.object({ kubeConfig: z.unknown().optional(), suspend: z.boolean().optional() }),
  status: z.object({
    inventory: z.object({ entries: z.array(z.object({ id: z.string() })).nullish() }),
  }),
});

export function kustomizationInventory(stored: KubeObject, kinds: readonly Resource[]): Inventory {
  const { spec, status } = kustomization.safeParse(stored).data ?? {};
  if (status === undefined) return { type: 'unknown', why: 'Flux has not applied it yet' };
  if (spec?.kubeConfig) return { type: 'outOfSight', why: 'it deploys to another cluster' };
  const wanted = new Set(kinds.map(groupKind));
  const objects: Record<string, Listing> = {};
  for (const { id } of status.inventory.entries ?? []) {
    // Only the names of RBAC objects can hold an underscore.
    const [namespace, name = '', group, kind = ''] = id.split('_');
    const type = { apiVersion: `${group}/`, kind };
    if (wanted.has(groupKind(type)))
      objects[objectKey({ ...type, metadata: { name, namespace } })] = { named: !isTerminating(stored) };
  }
  return { type: 'listed', objects, automated: !spec?.suspend };
}

/** Flux's Kustomizations. What a HelmRelease deploys is a Helm release. */
export const FLUX: Deployer = {
  trackerOf({ metadata: { labels } }) {
    const [name, namespace] = ['name', 'namespace'].map(
      (key) => labels?.[`kustomize.toolkit.fluxcd.io/${key}`],
    );
    return name && namespace ? { tool: 'Flux', name, namespaces: [namespace] } : undefined;
  },
  storage: { resource: KUSTOMIZATIONS, trackerName: ({ metadata }) => metadata.name },
  permissions: [{ resource: KUSTOMIZATIONS, verbs: READ }],
};
