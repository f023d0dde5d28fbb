// The shapes that a CRD passes through. Each is one write, and can be told from the CRD alone:
//   an empty one:              serving → sealed → unserved, deleted, or replacing → replaced
//   one that keeps its objects: old → on trial → upgraded, and if that has the old version too → withoutOldVersion
import { CONVERSION_RULES_ANNOTATION } from '../../api/conversion.ts';
import {
  resourceAt,
  type Conversion,
  type Crd,
  type CrdVersion,
} from '../../api/custom-resource-definition.ts';
import { asCrd } from '../../api/custom-resource-definition.ts';
import {
  withAnnotations,
  type KubeObject,
  type Resource,
  type StringMap,
  type TypeRef,
} from '../../api/object.ts';
import { asManifest, GROUP, groupOf, LAST_APPLIED, versionOf } from '../../api/object.ts';
import { resourcesOfCrd } from '../../api/shadow-crd.ts';
import type { JsonObject } from '../../data/json.ts';
import { canonicalJson, parseJson } from '../../data/json.ts';

/** The only version that a sealed CRD serves. No client knows it, and a list through it shows what is stored. */
const INSPECTION = 'retiring';
const SERVED_BEFORE = `${GROUP}/served-before-retirement`;
const REPLACING = `${GROUP}/replacing`;
/** What a trial has added to the CRD, so that it can be undone. */
const TRIAL = `${GROUP}/on-trial`;
type Trial = { versions: string[]; annotations: string[]; conversion?: Conversion };
const HELM_POLICY = 'helm.sh/resource-policy';

/** The CRDs in a user's files, without what a server has assigned. Throws a UserError for a malformed one. */
export function givenCrds(objects: readonly KubeObject[]): Crd[] {
  return objects.map((object) => {
    resourcesOfCrd(object);
    const { status: _status, ...manifest } = asManifest(object);
    return asCrd(manifest);
  });
}

export function kindOfCrd({ spec }: Crd): string {
  return `${spec.names.kind}.${spec.group}`;
}

export function defines({ spec }: Crd, { apiVersion, kind }: TypeRef): boolean {
  const hasVersion = spec.versions.some(({ name }) => name === versionOf(apiVersion));
  return spec.group === groupOf(apiVersion) && spec.names.kind === kind && hasVersion;
}

const ownVersions = ({ spec }: Crd): CrdVersion[] => spec.versions.filter(({ name }) => name !== INSPECTION);
const hasVersion = ({ spec }: Crd, name: string): boolean => spec.versions.some((each) => each.name === name);

export function servedVersions(crd: Crd): string[] {
  return ownVersions(crd).flatMap(({ name, served }) => (served ? name : []));
}

export function storageVersion({ spec }: Crd): string {
  return spec.versions.find(({ storage }) => storage)?.name ?? '';
}

/** A version through which to list it: the stored one if it can, as that needs no conversion webhook. */
export function listableAs(crd: Crd): Resource | undefined {
  const served = crd.spec.versions.filter((version) => version.served);
  const version = served.find(({ storage }) => storage) ?? served[0];
  return version && resourceAt(crd, version);
}

export const isSealed = (crd: Crd): boolean => hasVersion(crd, INSPECTION);
export const isReplacing = ({ metadata }: Crd): boolean => metadata.annotations?.[REPLACING] !== undefined;
export const isOnTrial = ({ metadata }: Crd): boolean => metadata.annotations?.[TRIAL] !== undefined;

/** An annotation that is undefined in `changes` is removed. */
function changed(crd: Crd, spec: Partial<Crd['spec']>, changes: Partial<StringMap>): Crd {
  return withAnnotations({ ...crd, spec: { ...crd.spec, ...spec } }, changes);
}

const without = (keys: string[]): Partial<StringMap> =>
  Object.fromEntries(keys.map((key) => [key, undefined]));

function bareVersion(name: string, served: boolean): CrdVersion {
  const openAPIV3Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  return { name, served, storage: false, schema: { openAPIV3Schema } };
}

function servedBefore(crd: Crd): string[] {
  const served = servedVersions(crd);
  if (served.length > 0) return served;
  return crd.metadata.annotations?.[SERVED_BEFORE]?.split(',') ?? [storageVersion(crd)];
}

export function unserved(crd: Crd): Crd {
  const versions = ownVersions(crd).map((version) => ({ ...version, served: false }));
  return changed(crd, { versions }, { [SERVED_BEFORE]: servedBefore(crd).join() });
}

export function sealed(crd: Crd): Crd {
  const closed = unserved(crd);
  return changed(closed, { versions: [...closed.spec.versions, bareVersion(INSPECTION, true)] }, {});
}

export function serving(crd: Crd): Crd {
  const before = servedBefore(crd);
  const versions = ownVersions(crd).map((version) => ({ ...version, served: before.includes(version.name) }));
  return changed(crd, { versions }, without([SERVED_BEFORE]));
}

/** As it was before anything began, whichever stage it is in. */
export function restorable(crd: Crd): KubeObject {
  const { status: _status, ...manifest } = changed(serving(withoutTrial(crd)), {}, without([LAST_APPLIED]));
  return asManifest(manifest);
}

/** Helm deletes a CRD that has left its chart's templates, as for crds/, unless the live one has this annotation. */
export function keptFromHelm(crd: Crd): Crd {
  const isHelms = crd.metadata.annotations?.['meta.helm.sh/release-name'] !== undefined;
  return isHelms ? changed(crd, {}, { [HELM_POLICY]: 'keep' }) : crd;
}

/** The old CRD's labels and annotations go, or its deploy tool would take the new one for its own. */
export function replaced(installed: Crd, next: Crd): Crd {
  const metadata = { ...installed.metadata, labels: next.metadata.labels, annotations: undefined };
  const policy = keptFromHelm(installed).metadata.annotations?.[HELM_POLICY];
  const annotations = { [HELM_POLICY]: policy, ...next.metadata.annotations };
  return changed({ ...installed, metadata, spec: next.spec }, {}, annotations);
}

/** The server lets no version go while `status.storedVersions` names it. */
export function lingeringVersions(installed: Crd, next: Crd): string[] {
  return (installed.status?.storedVersions ?? []).filter((name) => !hasVersion(next, name));
}

export function replacing(installed: Crd, next: Crd): Crd {
  const lingering = lingeringVersions(installed, next).map((name) => bareVersion(name, false));
  const versions = [...next.spec.versions, ...lingering];
  return changed(replaced(installed, next), { versions }, { [REPLACING]: 'true' });
}

/** A caBundle that was injected stays, as long as the same webhook is called. */
function conversionOf(installed: Crd, { spec: { conversion } }: Crd): Conversion {
  const [had, wanted] = [installed.spec.conversion?.webhook?.clientConfig, conversion?.webhook?.clientConfig];
  if (conversion?.webhook === undefined || wanted === undefined) return conversion ?? { strategy: 'None' };
  const isSame =
    had?.url === wanted.url &&
    had?.service?.name === wanted.service?.name &&
    had?.service?.namespace === wanted.service?.namespace;
  const caBundle = wanted.caBundle ?? (isSame ? had?.caBundle : undefined);
  return { ...conversion, webhook: { ...conversion.webhook, clientConfig: { ...wanted, caBundle } } };
}

/**
 * Serves the new versions beside the old, which keep their schemas and stay stored. Old manifests then need no
 * conversion, so they work even if the conversion turns out not to.
 */
export function onTrial(current: Crd, next: Crd): Crd {
  const installed = withoutTrial(current);
  const added = next.spec.versions.filter(({ name }) => !hasVersion(installed, name));
  if (added.length === 0) return installed;
  const own = installed.metadata.annotations ?? {};
  const trial: Trial = {
    versions: added.map(({ name }) => name),
    annotations: Object.keys(next.metadata.annotations ?? {}).filter((key) => !Object.hasOwn(own, key)),
    conversion: installed.spec.conversion,
  };
  const versions = [...installed.spec.versions, ...added.map((version) => ({ ...version, storage: false }))];
  const annotations = { ...next.metadata.annotations, ...own, [TRIAL]: canonicalJson(trial) };
  return changed(installed, { versions, conversion: conversionOf(current, next) }, annotations);
}

export function withoutTrial(crd: Crd): Crd {
  const text = crd.metadata.annotations?.[TRIAL];
  if (text === undefined) return crd;
  const { versions: added, annotations, conversion } = parseJson(text) as Trial;
  const versions = crd.spec.versions.filter(({ name }) => !added.includes(name));
  return changed(crd, { versions, conversion }, without([TRIAL, ...annotations]));
}

/** The CRD stays with the tool that deploys it, so the labels and annotations by which that knows it stay too. */
export function upgraded(installed: Crd, next: Crd): Crd {
  const metadata = {
    ...installed.metadata,
    labels: { ...next.metadata.labels, ...installed.metadata.labels },
  };
  const annotations = { ...next.metadata.annotations, ...metadata.annotations, [TRIAL]: undefined };
  const conversion = conversionOf(installed, next);
  return keptFromHelm(changed({ ...installed, metadata, spec: next.spec }, { conversion }, annotations));
}

/** Without the annotations for the vendor's CA injector, which would overwrite the caBundle of shadowshift's webhook. */
function withRules(crd: Crd, spec: Partial<Crd['spec']>, rules: string | undefined): Crd {
  const injections = Object.keys(crd.metadata.annotations ?? {}).filter((key) => key.includes('/inject-'));
  return changed(crd, spec, { ...without(injections), [CONVERSION_RULES_ANNOTATION]: rules });
}

/** The new CRD with the old version beside its own, converted by shadowshift's webhook. */
export function withOldVersion(given: Crd, old: CrdVersion[], rules: string, clientConfig: JsonObject): Crd {
  const own = given.spec.versions.filter(({ name }) => old.every((version) => version.name !== name));
  const versions = [...old, ...own].map((version) => ({ ...version, storage: own.includes(version) }));
  const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };
  return withRules(given, { versions, conversion }, rules);
}

/** The vendor's manifest of a CRD, with the old version and the webhook that `current` has until retire. */
export function withOldVersionOf(current: Crd, manifest: Crd): Crd {
  const { versions, conversion } = current.spec;
  const clientConfig = conversion?.webhook?.clientConfig;
  // Behind a Service, the webhook keeps the caBundle current itself.
  const webhook = conversion?.webhook && {
    ...conversion.webhook,
    clientConfig: { ...clientConfig, caBundle: clientConfig?.service ? undefined : clientConfig?.caBundle },
  };
  const rules = current.metadata.annotations?.[CONVERSION_RULES_ANNOTATION];
  return withRules(manifest, { versions, conversion: conversion && { ...conversion, webhook } }, rules);
}

export function withoutOldVersion(crd: Crd): Crd {
  const versions = crd.spec.versions.filter(({ storage }) => storage);
  return changed(crd, { versions, conversion: { strategy: 'None' } }, without([CONVERSION_RULES_ANNOTATION]));
}
