import type { KubeObject, Resource } from '../api/object.ts';
import { groupKind } from '../api/object.ts';
import type { KubeClient, ListOptions } from '../kube/client.ts';
import type { ScanOptions, Unlisted } from '../kube/scan.ts';
import { scanKinds } from '../kube/scan.ts';
import type { OldNames, Reference } from './find.ts';
import { findReferences } from './find.ts';

/** Secret, or large or numerous and never naming an API in a field of their own. */
const METADATA_ONLY =
  /^(Secret|ConfigMap|Pod|Node|Endpoints|ComponentStatus|(ReplicaSet|ControllerRevision)\.apps|(Lease|EndpointSlice|CustomResourceDefinition|APIService)\..*)$/;
/** They tell of what happened to an object, and do not depend on it. */
const REPORTS =
  /^(Event(\.events\.k8s\.io)?|\w+Report\.(wgpolicyk8s\.io|openreports\.io|reports\.kyverno\.io))$/;

/** Whether the objects of a kind can depend on another object by naming it. */
export function canNameObjects(resource: Resource): boolean {
  return !METADATA_ONLY.test(groupKind(resource)) && !REPORTS.test(groupKind(resource));
}

/** The fence's policies and the controller's roles name the old API on purpose. */
function isShadowshifts({ metadata }: KubeObject): boolean {
  return metadata.namespace === undefined && /^shadowshift|\.shadowshift\.dev$/.test(metadata.name);
}

/** Shows `visit` every object with its references, which may be none, and returns what could not be listed. */
export function scanReferences(
  client: KubeClient,
  old: OldNames,
  visit: (object: KubeObject, references: Reference[], resource: Resource) => void,
  { urgent, ...options }: Omit<ScanOptions, 'list'> & Pick<ListOptions, 'urgent'> = {},
): Promise<Unlisted[]> {
  const search = (object: KubeObject): Reference[] =>
    isShadowshifts(object) || REPORTS.test(groupKind(object)) ? [] : findReferences(object, old);
  return scanKinds(client, (object, resource) => visit(object, search(object), resource), {
    ...options,
    list: (resource) => ({ metadataOnly: !canNameObjects(resource), urgent }),
  });
}
