import type { KubeObject } from '../api/object.ts';
import { LAST_APPLIED } from '../api/object.ts';
import type { JsonObject } from '../data/json.ts';

type Version = JsonObject & { name: string; storage: boolean; subresources?: JsonObject };
type CrdSpec = JsonObject & { versions: Version[] };

/**
 * A CRD that calls no conversion webhook. Objects were read as `storedAs`, so it stores that version:
 * any other would prune them by its own schema.
 */
export function localCrd(crd: KubeObject, storedAs?: string): KubeObject {
  const { versions, ...spec } = crd['spec'] as CrdSpec;
  const { name, labels, annotations } = crd.metadata;
  const kept = Object.entries(annotations ?? {}).filter(([key]) => key !== LAST_APPLIED);
  return {
    apiVersion: crd.apiVersion,
    kind: crd.kind,
    metadata: { name, labels, annotations: Object.fromEntries(kept) },
    spec: {
      ...spec,
      conversion: undefined,
      preserveUnknownFields: undefined,
      versions: versions.map((version) => ({
        ...version,
        storage: storedAs ? version.name === storedAs : version.storage,
      })),
    },
  };
}

/** The same CRD, accepting any content. */
export function withoutSchema(crd: KubeObject): KubeObject {
  const spec = crd['spec'] as CrdSpec;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = spec.versions.map(({ name, served, storage, subresources }) => {
    return { name, served, storage, schema, subresources: { status: subresources?.['status'] } };
  });
  return { ...crd, spec: { ...spec, versions } };
}
