import type { Side } from '../api/app-migration.ts';
import { APP_MIGRATIONS } from '../api/app-migration.ts';
import type { CustomResource, Resource } from '../api/object.ts';
import { qualifiedName } from '../api/object.ts';
import { FENCE_RESOURCES } from '../fence/fence.ts';
import type { KubeClient } from '../kube/client.ts';
import { canI } from '../kube/identity.ts';
import { inParallel } from '../kube/parallel.ts';
import type { Permission } from '../kube/rbac.ts';
import { READ } from '../kube/rbac.ts';
import { EVERY_KIND } from '../kube/resources.ts';

export function kindPermissions(side: Side, resource: CustomResource): Permission[] {
  const verbs = [...READ, ...(side === 'Target' ? ['create'] : []), 'update', 'patch', 'delete'];
  return [
    { resource, verbs },
    ...(resource.hasStatus ? [{ resource, subresource: 'status', verbs: ['update'] }] : []),
  ];
}

export const FENCE_PERMISSIONS: Permission[] = FENCE_RESOURCES.map((resource) => ({
  resource,
  verbs: [...READ, 'create', 'patch', 'delete'],
}));

export const RECORD_PERMISSIONS: Permission[] = [
  { resource: APP_MIGRATIONS, verbs: [...READ, 'create', 'patch', 'delete'] },
  { resource: APP_MIGRATIONS, subresource: 'status', verbs: ['update'] },
];

/** Children are found by listing and re-pointed by patching. Without `childKinds`, they may be of any kind. */
export function childPermissions(children: readonly Resource[]): Permission[] {
  return (children.length > 0 ? children : [EVERY_KIND]).map((resource) => ({
    resource,
    verbs: [...READ, 'patch'],
  }));
}

/** What OwnerReferencesPermissionEnforcement asks on top, of whoever changes an ownerReference. */
export function ownershipPermissions(
  owners: readonly Resource[],
  children: readonly Resource[],
): Permission[] {
  return [
    ...owners.map((resource) => ({ resource, subresource: 'finalizers', verbs: ['update'] })),
    ...childPermissions(children).map(({ resource }) => ({ resource, verbs: ['delete'] })),
  ];
}

/** What the client's user may not do cluster-wide, each as "VERB RESOURCE". */
export async function missingPermissions(
  client: KubeClient,
  needed: readonly Permission[],
): Promise<string[]> {
  if (await canI(client, { verb: '*', resource: EVERY_KIND })) return [];
  const missing: string[] = [];
  const actions = needed.flatMap(({ verbs, ...rest }) => verbs.map((verb) => ({ ...rest, verb })));
  await inParallel(actions, async (action) => {
    if (await canI(client, action)) return;
    missing.push(
      `${action.verb} ${qualifiedName(action.resource)}${action.subresource ? `/${action.subresource}` : ''}`,
    );
  });
  return missing.sort();
}
