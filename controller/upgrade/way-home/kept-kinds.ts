// The kinds whose objects come home to their originals, each with the CRD that it is to get.
import type { Crd } from '../../api/custom-resource-definition.ts';
import { sideOfOriginals } from '../../api/identity.ts';
import type { Migration, MigrationSpec } from '../../api/migration.ts';
import type { CustomResource, TypeRef } from '../../api/object.ts';
import { DEFAULT_NAMESPACE, groupKind, groupOf, versionOf } from '../../api/object.ts';
import { takes, type RuleSpec } from '../../api/rules.ts';
import { homeGroupOf } from '../../api/shadow-crd.ts';
import { UPGRADE_LABEL } from '../../api/upgrade.ts';
import type { Setup } from '../../app/model/setup.ts';
import { createSetup } from '../../app/model/setup.ts';
import type { Converter } from '../../conversion/converter.ts';
import { createConverter } from '../../conversion/converter.ts';
import { fieldsWithoutPlace } from '../../conversion/losses.ts';
import { messageOf } from '../../data/errors.ts';
import type { JsonObject } from '../../data/json.ts';
import { canonicalJson, equal } from '../../data/json.ts';
import { formatRulePath } from '../../data/path.ts';
import { summarize } from '../../data/text.ts';
import { customResourceOf } from '../../kube/discovery.ts';
import type { OldManifests } from '../../transform/way-home.ts';
import { obstaclesToSameObjects, oldManifestsUnder } from '../../transform/way-home.ts';
import { defines, servedVersions, withOldVersion, withoutTrial } from './crd-shapes.ts';
import type { ReturnRequest } from './request.ts';
import { blocker, refuse, refuseIfAny } from './request.ts';
import type { Snapshot } from './state.ts';

export type KeptKind = {
  /** The originals as the first leg reads them, and as the second will. */
  old: CustomResource;
  home: CustomResource;
  shadow: CustomResource;
  /** The originals' CRD as it is, but for a trial, and as it is to be. */
  installed: Crd;
  next: Crd;
  oldManifests: OldManifests;
  /** What shadowshift's webhook will do, if it is to serve the old version. */
  convert?: Converter;
};

/** Its user has none of the options of `return` and `inject`, so a remedy must not name them. */
function isOfUpgrade({ metadata }: Migration): boolean {
  return metadata.labels?.[UPGRADE_LABEL] !== undefined;
}

export function newObjectsInstead(migration: Migration): string {
  const { metadata, spec } = migration;
  if (isOfUpgrade(migration)) return 'use a Migration in place of an Upgrade (docs/migration.md)';
  const first = spec.keepOriginals ? 'turn spec.keepOriginals off, ' : '';
  return `come home in new objects: ${first}shadowshift complete ${metadata.name} --all, then return without --keep-originals`;
}

export function chartSetting(kinds: readonly KeptKind[]): string {
  const names = kinds
    .filter(({ oldManifests }) => oldManifests === 'WebhookConverts')
    .map(({ home }) => `${home.plural}.${versionOf(home.apiVersion)}.${groupOf(home.apiVersion)}`);
  return `--set 'conversionWebhook.resources={${names.join()}}'`;
}

function resourceOf(crds: readonly Crd[], type: TypeRef): CustomResource | undefined {
  const crd = crds.find((each) => defines(each, type));
  return crd && customResourceOf(crd, type.apiVersion);
}

function targetsOf({ resources }: MigrationSpec, type: TypeRef): RuleSpec['resources'][number]['to'] {
  return resources.find((entry) => takes(entry, type))?.to ?? [];
}

/** A kind's rules as a conversion webhook runs them: within its own group, and without what only a Migration uses. */
function conversionRules(spec: MigrationSpec, { old, home, shadow }: KeptKind): RuleSpec {
  const { apiVersion } = home;
  const to = targetsOf(spec, old).map(({ transform, reverse, when, webhook }) => ({
    apiVersion,
    transform,
    reverse,
    when,
    webhook,
  }));
  const keys = Object.entries(spec.rename?.keys ?? {})
    .map(
      ([from, renamed]) => [from, renamed.replace(groupOf(shadow.apiVersion), groupOf(apiVersion))] as const,
    )
    .filter(([from, renamed]) => from !== renamed);
  return {
    resources: [{ from: { apiVersion: old.apiVersion, kind: old.kind }, to }],
    rename: keys.length > 0 ? { keys: Object.fromEntries(keys) } : undefined,
  };
}

function refuseUnfit({ old, home, shadow, installed, next }: KeptKind, first: Migration): void {
  const [name, subject] = [installed.metadata.name, `CRD ${next.metadata.name}`];
  const moved = `differs from CRD ${name} in name or scope, which Kubernetes cannot change in place`;
  if (next.metadata.name !== name || home.namespaced !== old.namespaced)
    refuse('NewCrd', subject, moved, newObjectsInstead(first));
  const pruned = fieldsWithoutPlace(shadow.schema, home.schema).map(formatRulePath);
  const fix = 'give the CRD that the shadow CRD was made from';
  if (pruned.length > 0)
    refuse('NewCrd', subject, `has no ${summarize(pruned)}, which the shadow CRD has`, fix);
}

/** For a CRD that drops the old version, which shadowshift's webhook is to serve until retire. */
function withWebhook(kind: KeptKind, first: Migration, clientConfig: JsonObject): KeptKind {
  const { old, home, installed, next: given } = kind;
  const { name } = installed.metadata;
  const [from, to] = [old, home].map(({ apiVersion }) => versionOf(apiVersion));
  const others = ({ spec }: Crd): string =>
    summarize(spec.versions.map((version) => version.name).filter((each) => each !== from && each !== to));
  const limit = `and the rules lead only between ${from} and ${to}`;
  if (others(given))
    refuse('NewCrd', `CRD ${name}`, `also has ${others(given)}, ${limit}`, newObjectsInstead(first));
  const fix = `store ${from}, run shadowshift migrate-storage ${name}, and remove the other versions`;
  if (others(installed))
    refuse('NewCrd', `CRD ${name}`, `has ${others(installed)} in the cluster, ${limit}`, fix);
  const rules = conversionRules(first.spec, kind);
  const kept = installed.spec.versions.filter((version) => version.name === from);
  const next = withOldVersion(given, kept, canonicalJson(rules), clientConfig);
  try {
    return { ...kind, next, convert: createConverter(rules, [next]) };
  } catch (error) {
    const why = messageOf(error).replace(/^spec\.resources\[0\]\.|\. Change it.*/g, '');
    const message = `drops ${from}, so old manifests need shadowshift's conversion webhook, but its rule ${why}`;
    return refuse('Rule', `CRD ${name}`, message, newObjectsInstead(first));
  }
}

/** Throws a Refusal if the rules or the CRDs do not allow the originals to be kept. */
export function keptKinds(
  { webhook }: ReturnRequest,
  { migration, crds: present }: Snapshot,
  webhooks: readonly JsonObject[],
  givenFor: (type: TypeRef) => Crd,
): KeptKind[] {
  const crds = present.map(withoutTrial);
  const obstacles = obstaclesToSameObjects(migration.spec, {
    homeGroupOf: (type) =>
      crds.filter(({ spec }) => spec.group === groupOf(type.apiVersion)).map(homeGroupOf)[0],
    isNamespaced: (type) => resourceOf(crds, type)?.namespaced,
  });
  const instead = newObjectsInstead(migration);
  refuseIfAny(
    obstacles.map(({ field, why }) =>
      blocker('Rule', field, `${why}, so the originals cannot hold the result`, instead),
    ),
  );
  const kinds = (migration.status?.sourceKinds ?? []).flatMap((source): KeptKind[] => {
    const [to] = targetsOf(migration.spec, source);
    if (to === undefined) return [];
    const type = { ...source, apiVersion: `${groupOf(source.apiVersion)}/${versionOf(to.apiVersion)}` };
    const [next, installed] = [givenFor(type), crds.find((crd) => defines(crd, source))];
    const [old, shadow] = [source, { ...source, apiVersion: to.apiVersion }].map((each) =>
      resourceOf(crds, each),
    );
    const home = resourceOf([next], type);
    const gone = `is no longer served in both ${source.apiVersion} and ${to.apiVersion}`;
    if (!installed || !old || !shadow || !home)
      return refuse('Unknown', groupKind(source), gone, 'serve it again');
    const oldManifests = oldManifestsUnder(old.apiVersion, home.apiVersion, servedVersions(next));
    return [{ old, home, shadow, installed, next, oldManifests }];
  });
  for (const kind of kinds) refuseUnfit(kind, migration);
  const dropping = kinds.filter(({ oldManifests }) => oldManifests === 'WebhookConverts');
  const subject = `CRD ${summarize((dropping.length > 0 ? dropping : kinds).map(({ next }) => next.metadata.name))}`;
  if (dropping.length === 0 && (webhook?.service ?? webhook?.url) !== undefined)
    refuse('Conversion', subject, 'serves the old version itself', 'leave out --conversion-webhook');
  const [clientConfig, another] = webhooks;
  const needs = "drops the old version, so old manifests need shadowshift's conversion webhook";
  const orOption = isOfUpgrade(migration) ? '' : ', or give --conversion-webhook';
  if (dropping.length > 0 && another !== undefined)
    refuse('Conversion', subject, `${needs}, and there are several`, `run only one${orOption}`);
  const fix = `upgrade shadowshift's chart with ${chartSetting(kinds)}${orOption}`;
  return kinds.map((kind) =>
    dropping.includes(kind)
      ? withWebhook(
          kind,
          migration,
          clientConfig ?? refuse('Conversion', subject, `${needs}, and there is none`, fix),
        )
      : kind,
  );
}

export function warningsAbout(
  { old, home, shadow, next, oldManifests }: KeptKind,
  first: Migration,
): string[] {
  const { name } = next.metadata;
  const [until, remedy] = isOfUpgrade(first)
    ? ['the upgrade ends', 'Leave that CRD out of your deploy until then']
    : [
        'retire',
        "If the operator's Helm release or Application deploys it, add --crds to its shadowshift inject",
      ];
  return [
    !equal(home.schema, shadow.schema) &&
      `CRD ${name} has another schema than its shadow CRD. An app whose objects it refuses or defaults will be blocked.`,
    oldManifests === 'VendorConverts' &&
      next.spec.conversion?.strategy === 'Webhook' &&
      `The conversion webhook of CRD ${name} must be running. It is compared with the rules before anything is final, but not in a dry run.`,
    oldManifests === 'WebhookConverts' &&
      `Until ${until}, CRD ${name} must keep ${versionOf(old.apiVersion)}. ${remedy}.`,
  ].filter((warning) => warning !== false);
}

export type Legs = { first: Setup; second: Setup };

/** Both legs as the controller would compile them. */
export function legsOf(first: Migration, second: Migration, kinds: readonly KeptKind[]): Legs {
  const setupOf = (leg: Migration, from: 'old' | 'shadow', to: 'shadow' | 'home'): Setup => {
    const { name, uid = '', generation = 0 } = leg.metadata;
    return createSetup({
      name,
      uid,
      generation,
      spec: leg.spec,
      originals: sideOfOriginals(leg),
      controllerNamespace: first.status?.controllerNamespace ?? DEFAULT_NAMESPACE,
      resources: { Source: kinds.map((kind) => kind[from]), Target: kinds.map((kind) => kind[to]) },
    });
  };
  return { first: setupOf(first, 'old', 'shadow'), second: setupOf(second, 'shadow', 'home') };
}
