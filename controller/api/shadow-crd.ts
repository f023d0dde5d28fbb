import { z } from 'zod';
import { UserError } from '../data/errors.ts';
import type { JsonObject } from '../data/json.ts';
import { clone } from '../data/json.ts';
import { asCrd, resourceAt } from './custom-resource-definition.ts';
import type { CustomResource, KubeObject, StringMap } from './object.ts';
import { GROUP } from './object.ts';
import { parseSpec } from './validate.ts';

/** On a shadow CRD: the group that its objects come home to. */
export const ORIGINAL_GROUP_ANNOTATION = `${GROUP}/original-group`;

const GROUP_NAME = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)+$/;
const PROTECTED_GROUP = /(^|\.)(k8s|kubernetes)\.io$/;
/** Metadata by which a deploy tool or CA injector would take the shadow CRD for its own. */
const CLAIMS =
  /^(kubectl\.kubernetes\.io\/|meta\.helm\.sh\/|cert-manager\.io\/inject-|api-approved\.kubernetes\.io$|app\.kubernetes\.io\/(managed-by|instance)$|argocd\.argoproj\.io\/(tracking-id|instance)$|(kustomize|helm)\.toolkit\.fluxcd\.io\/name)/;

const crdSpec = z.object({
  group: z.string().min(1),
  scope: z.enum(['Namespaced', 'Cluster']),
  names: z.object({ kind: z.string().min(1), plural: z.string().min(1) }),
  conversion: z.object({ strategy: z.string().optional() }).nullish(),
  versions: z
    .array(
      z.object({
        name: z.string().min(1),
        served: z.boolean(),
        storage: z.boolean(),
        subresources: z.object({ status: z.unknown().optional(), scale: z.unknown().optional() }).nullish(),
        schema: z.object({ openAPIV3Schema: z.looseObject({}) }),
      }),
    )
    .refine((versions) => versions.some(({ served }) => served), 'no version is served'),
});
type CrdSpec = z.output<typeof crdSpec>;

function specOf(crd: KubeObject): CrdSpec {
  const place = `CRD ${crd.metadata.name}`;
  if (crd.apiVersion !== 'apiextensions.k8s.io/v1') {
    throw new UserError(`${place}: clusters no longer serve ${crd.apiVersion}; use apiextensions.k8s.io/v1`);
  }
  parseSpec(crdSpec, crd['spec'], place);
  return crd['spec'] as CrdSpec;
}

/** Newest first: v2, v2beta1, v2alpha1, v1. A migration goes to the newest, stable or not. */
export function byNewest(a: { name: string }, b: { name: string }): number {
  const rank = (name: string): string => name.replace(/^v\d+$/, '$&z');
  return rank(b.name).localeCompare(rank(a.name), 'en', { numeric: true });
}

/** The kind at each version that a CRD serves, newest first. */
export function resourcesOfCrd(crd: KubeObject): CustomResource[] {
  specOf(crd);
  const served = asCrd(crd).spec.versions.filter((version) => version.served);
  return served.sort(byNewest).map((version) => resourceAt(asCrd(crd), version));
}

/** It sorts after the original group, so that a bare `kubectl get widgets` goes on showing the originals. */
export function shadowGroupOf(group: string): string {
  return `${group}.shadow.dev`;
}

/** Undefined for a group that `shadowGroupOf` did not name. */
export function homeOfShadowGroup(group: string): string | undefined {
  const suffix = shadowGroupOf('');
  return group.endsWith(suffix) ? group.slice(0, -suffix.length) : undefined;
}

export function unclaimed(map: StringMap | undefined): StringMap {
  return Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => !CLAIMS.test(key)));
}

/**
 * The new CRD moved to another group, so that it can be served beside the old one.
 * A conversion webhook does not know that group, so a CRD with one keeps only its newest version.
 */
export function shadowCrd(crd: KubeObject, shadowGroup?: string): KubeObject {
  const { conversion, ...spec } = clone(specOf(crd) as JsonObject) as CrdSpec;
  const group = shadowGroup ?? shadowGroupOf(spec.group);
  const name = `${spec.names.plural}.${group}`;
  const refuse = (problem: string): UserError => new UserError(`CRD ${crd.metadata.name}: ${problem}`);
  if (crd.metadata.annotations?.[ORIGINAL_GROUP_ANNOTATION] !== undefined) {
    throw refuse('is a shadow CRD already; give the CRD of the real new API');
  }
  if (name.length > 253) throw refuse('its shadow name is over 253 characters; choose a shorter --group');
  if (!GROUP_NAME.test(group)) throw refuse(`"${group}" is no group name, such as next.example.com`);
  if (group === spec.group) throw refuse(`the shadow group must differ from ${group}`);
  if (PROTECTED_GROUP.test(group))
    throw refuse(`${group} is reserved for Kubernetes; choose another --group`);

  const newest = spec.versions.filter(({ served }) => served).sort(byNewest)[0];
  const versions = conversion?.strategy === 'Webhook' ? [{ ...newest, storage: true }] : spec.versions;
  const labels = unclaimed(crd.metadata.labels);
  return {
    apiVersion: crd.apiVersion,
    kind: crd.kind,
    metadata: {
      name,
      labels: Object.keys(labels).length > 0 ? labels : undefined,
      annotations: { ...unclaimed(crd.metadata.annotations), [ORIGINAL_GROUP_ANNOTATION]: spec.group },
    },
    spec: clone({
      ...spec,
      group,
      names: { ...spec.names, shortNames: undefined, categories: undefined },
      versions,
    } as JsonObject),
  };
}
