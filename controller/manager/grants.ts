import type { TokenSecretRef } from '../api/endpoint.ts';
import type { MigrationSpec } from '../api/migration.ts';
import type { CustomResource, KubeObject, Resource, TypeRef } from '../api/object.ts';
import type { PolicySpec } from '../api/policy.ts';
import type { RegistrationSpec } from '../api/registration.ts';
import { UserError } from '../data/errors.ts';
import { valueAt } from '../data/path.ts';
import type { Permission } from '../kube/rbac.ts';
import { policyRules, RBAC_GROUP, READ } from '../kube/rbac.ts';
import { SECRETS } from '../kube/resources.ts';
import { resolveKinds } from '../migration/kinds.ts';
import { childPermissions, kindPermissions, ownershipPermissions } from '../migration/permissions.ts';

/** What the controller needs for one Migration or Registration, on top of its standing role. */
export type Grant = { permissions: Permission[]; secrets: Pick<TokenSecretRef, 'namespace' | 'name'>[] };

export type Catalog = {
  served(apiVersion: string): Promise<CustomResource[]>;
  find(type: TypeRef): Promise<Resource | undefined>;
  policy(name: string): Promise<PolicySpec | undefined>;
};

async function gateSecrets(name: string | undefined, catalog: Catalog): Promise<Grant['secrets']> {
  if (name === undefined) return [];
  const policy = await catalog.policy(name);
  if (!policy)
    throw new UserError(`spec.policy: there is no MigrationPolicy "${name}"; add its file with -f`);
  return (policy.gates ?? []).flatMap((gate) => (gate.prometheus ?? gate.webhook)?.tokenSecretRef ?? []);
}

export async function migrationGrant(
  spec: MigrationSpec,
  catalog: Catalog,
  ownershipEnforced: boolean,
): Promise<Grant> {
  const { Source, Target } = await resolveKinds(spec, (_side, apiVersion) => catalog.served(apiVersion));
  const children: Resource[] = [];
  for (const [index, type] of (spec.childKinds ?? []).entries()) {
    const child = await catalog.find(type);
    if (!child)
      throw new UserError(`spec.childKinds[${index}]: nothing serves ${type.kind} in ${type.apiVersion}`);
    children.push(child);
  }
  return {
    permissions: [
      ...Source.flatMap((resource) => kindPermissions('Source', resource)),
      ...Target.flatMap((resource) => kindPermissions('Target', resource)),
      ...childPermissions(children),
      ...(ownershipEnforced ? ownershipPermissions([...Source, ...Target], children) : []),
    ],
    secrets: await gateSecrets(spec.policy, catalog),
  };
}

function mayNameConnectionSecret({ schema }: CustomResource): boolean {
  const open = 'x-kubernetes-preserve-unknown-fields';
  const spec = valueAt(schema, ['properties', 'spec']);
  if (spec === undefined) return schema?.[open] === true;
  return (
    valueAt(spec, [open]) === true ||
    valueAt(spec, ['properties', 'writeConnectionSecretToRef']) !== undefined
  );
}

export async function registrationGrant(spec: RegistrationSpec, catalog: Catalog): Promise<Grant> {
  const { apiVersion, kind } = spec.typeRef;
  const resource = (await catalog.served(apiVersion)).find((each) => each.kind === kind);
  if (!resource) throw new UserError(`spec.typeRef: no CRD serves ${kind} in ${apiVersion}`);
  return {
    permissions: [
      { resource, verbs: [...READ, 'patch'] },
      ...(resource.hasStatus ? [{ resource, subresource: 'status', verbs: ['patch'] }] : []),
      ...(mayNameConnectionSecret(resource)
        ? [{ resource: SECRETS, verbs: ['get', 'create', 'patch'] }]
        : []),
    ],
    secrets: spec.tokenSecretRef ? [spec.tokenSecretRef] : [],
  };
}

/** A ClusterRole, a Role in each namespace that holds a named Secret, and their bindings. */
export function rbacObjects(
  name: string,
  grant: Grant,
  account: { name: string; namespace: string },
): KubeObject[] {
  const apiVersion = `${RBAC_GROUP}/v1`;
  const subjects = [{ kind: 'ServiceAccount', ...account }];
  const bound = (permissions: Permission[], namespace?: string): KubeObject[] => {
    const kind = namespace ? 'Role' : 'ClusterRole';
    const metadata = { name, namespace };
    return [
      { apiVersion, kind, metadata, rules: policyRules(permissions) },
      {
        apiVersion,
        kind: `${kind}Binding`,
        metadata,
        roleRef: { apiGroup: RBAC_GROUP, kind, name },
        subjects,
      },
    ];
  };
  const readSecrets = (namespace: string): Permission[] =>
    grant.secrets
      .filter((secret) => secret.namespace === namespace)
      .map((secret) => ({ resource: SECRETS, name: secret.name, verbs: ['get'] }));
  const namespaces = [...new Set(grant.secrets.map(({ namespace }) => namespace))];
  return [...bound(grant.permissions), ...namespaces.flatMap((each) => bound(readSecrets(each), each))];
}
