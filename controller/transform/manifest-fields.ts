// What an object's managedFields and last-applied annotation tell of the manifests that deploy it.
import type { KubeObject, ManagedFieldsEntry } from '../api/object.ts';
import { FIELD_MANAGER, LAST_APPLIED } from '../api/object.ts';
import { differences } from '../data/differences.ts';
import type { FieldPath } from '../data/path.ts';
import { formatPath, leafPaths, valueAt } from '../data/path.ts';
import { contentOf } from './content.ts';
import { leavesOf } from './field-set.ts';
import { lastAppliedOf } from './last-applied.ts';

const DEPLOY_TOOL = /^(kubectl|helm|argocd|kustomize)/;

/** An operator is known by the status that it writes. Any other manager may be applying a manifest. */
function deployers({ metadata: { managedFields = [] } }: KubeObject): ManagedFieldsEntry[] {
  const operators = new Set(
    managedFields.filter(({ fieldsV1 }) => fieldsV1?.['f:status']).map(({ manager }) => manager),
  );
  return managedFields.filter(
    ({ manager = '', subresource }) =>
      manager !== FIELD_MANAGER && !subresource && (DEPLOY_TOOL.test(manager) || !operators.has(manager)),
  );
}

/** The fields that a manifest sets in `original`, and that read otherwise in `result`, each with who sets it. */
export function changedManifestFields(original: KubeObject, result: KubeObject): Map<string, string> {
  const [before, after] = [contentOf(original), contentOf(result)];
  const isChanged = (path: FieldPath): boolean =>
    differences(valueAt(before, path), valueAt(after, path)).some(({ expected }) => expected !== undefined);
  const applied = lastAppliedOf(original);
  const claims: [string, FieldPath[]][] = [
    [LAST_APPLIED, applied ? leafPaths(contentOf(applied)) : []],
    ...deployers(original).map(({ manager = '', fieldsV1 }): [string, FieldPath[]] => [
      manager,
      leavesOf(fieldsV1, original),
    ]),
  ];
  return new Map(
    claims.flatMap(([who, paths]) => paths.filter(isChanged).map((path) => [formatPath(path), who])),
  );
}

/**
 * The apiVersions of the manifests last applied, each with who applied it. An update leaves its entry behind
 * when its manager moves to another version, so only applies tell.
 */
export function appliedVersions(object: KubeObject): { apiVersion: string; by: string }[] {
  const applies = deployers(object).filter(({ operation }) => operation === 'Apply');
  const recorded = lastAppliedOf(object)?.apiVersion;
  return [
    ...applies.map(({ apiVersion = '', manager = '' }) => ({ apiVersion, by: manager })),
    ...(typeof recorded === 'string' ? [{ apiVersion: recorded, by: 'a client-side apply' }] : []),
  ];
}
