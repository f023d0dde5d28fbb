import { SHADOW_LEASE_SUFFIX, shadowLeaseName } from '../../api/proxy-lease.ts';
import type { Scope } from './scope.ts';

export const CRD_RESOURCE = 'customresourcedefinitions.apiextensions.k8s.io';
export const LEASE_RESOURCE = 'leases.coordination.k8s.io';

/** `resource` is PLURAL.GROUP. */
type Place = { resource: string; namespace?: string };

export function splitCrdName(name: string): { plural: string; group: string } {
  const dot = name.indexOf('.');
  return { plural: name.slice(0, Math.max(dot, 0)), group: name.slice(dot + 1) };
}

function swapCrdName(scope: Scope, name: string): string {
  const { plural, group } = splitCrdName(name);
  return plural === '' ? name : `${plural}.${scope.swapGroupOfPlural(group, plural)}`;
}

/** Nodes' heartbeats are read by operators, and elect nobody. */
function isRenamedLease(scope: Scope, { resource, namespace }: Place): boolean {
  return scope.side === 'Target' && resource === LEASE_RESOURCE && namespace !== 'kube-node-lease';
}

/** The name in the cluster of what the operator calls `name`. */
export function clusterName(scope: Scope, place: Place, name: string): string {
  if (place.resource === CRD_RESOURCE) return swapCrdName(scope, name);
  return isRenamedLease(scope, place) ? shadowLeaseName(name) : name;
}

/** Undefined for a CRD or a Lease of the first release, whose name the new release uses for its own. */
export function operatorName(scope: Scope, place: Place, name: string): string | undefined {
  if (place.resource === CRD_RESOURCE) {
    const swapped = swapCrdName(scope, name);
    return swapped !== name && scope.isShadowGroup(splitCrdName(swapped).group) ? undefined : swapped;
  }
  if (!isRenamedLease(scope, place)) return name;
  return name.endsWith(SHADOW_LEASE_SUFFIX) ? name.slice(0, -SHADOW_LEASE_SUFFIX.length) : undefined;
}
