// What an upgrade would do, and what stands in its way. It changes nothing.
import { describeFinding } from '../api/finding.ts';
import { missingInactive, requireProxy } from '../api/inactive.ts';
import type { Migration } from '../api/migration.ts';
import {
  withMetadata,
  type CustomResource,
  type KubeObject,
  type Resource,
  type TypeRef,
} from '../api/object.ts';
import { groupKind, groupOf, objectKey } from '../api/object.ts';
import { takes, type InactiveMode } from '../api/rules.ts';
import { homeOfShadowGroup, resourcesOfCrd } from '../api/shadow-crd.ts';
import { SIDECAR_MANAGER, UPGRADE_LABEL } from '../api/upgrade.ts';
import { surveyObstacles } from '../app/observe/obstacles.ts';
import { messageOf, UserError } from '../data/errors.ts';
import { stringifyJson } from '../data/json.ts';
import { summarize, truncate } from '../data/text.ts';
import type { KubeClient } from '../kube/client.ts';
import { listableResources } from '../kube/discovery.ts';
import { ApiError, isTransient } from '../kube/errors.ts';
import { inParallel } from '../kube/parallel.ts';
import { objectPath } from '../kube/paths.ts';
import { deriveCanary } from '../release/canary.ts';
import { draftMigration } from '../release/draft/draft.ts';
import { isCrd } from '../release/groups.ts';
import { isClusterScoped, nameOf, refuseOlm } from '../release/manifests.ts';
import { whyUnfit, type Profile } from '../release/profile.ts';
import { profileFor } from '../release/profile.ts';
import type { SidecarSettings } from '../release/sidecar.ts';
import type { Canary, Remarks } from '../release/types.ts';
import { obstaclesToKeepingOriginals } from '../transform/way-home.ts';
import { loadProfiles, readOldApi } from './draft-input.ts';
import { forecastPromotion } from './forecast.ts';
import { indexApps } from './index-apps.ts';
import { readInstalled } from './installed.ts';

export type UpgradeRequest = {
  name: string;
  /** Where manifests without a namespace go. */
  namespace: string;
  /** The new release, as the user will deploy it. */
  manifests: KubeObject[];
  /** By default it is drafted. */
  migration?: Migration;
  inactive?: InactiveMode;
  sidecar: SidecarSettings;
};

/** The upgrade may start if there is no refusal, and then there is a canary. */
export type Verdict = Remarks & {
  migration: Migration;
  canary?: Canary;
  apps: string[];
  /** Nobody has said what the operator does about an object that it cannot see. */
  needsInactive: boolean;
};

type OldApi = { oldCrds: KubeObject[]; objects: KubeObject[] };
type Rules = Remarks & { migration: Migration };

function draftedRules(
  { name, inactive }: UpgradeRequest,
  oldApi: OldApi,
  newCrds: KubeObject[],
  profiles: Profile[],
): Rules {
  const { migration, problems, defaults, dropped } = draftMigration({
    ...oldApi,
    name,
    newCrds,
    inactive,
    profiles,
  });
  const lists: [string, string[]][] = [
    [
      'New defaults, which every object gets',
      defaults.map(({ kind, path, value }) => `${kind} ${path}=${truncate(stringifyJson(value), 30)}`),
    ],
    ['Status fields that the new release drops', dropped.map(({ kind, path }) => `${kind} ${path}`)],
  ];
  return {
    migration,
    refusals: problems.map(({ reason, message }) =>
      reason === 'Rules'
        ? `${message} (shadowshift init prints the Migration to edit, and --migration takes it)`
        : message,
    ),
    notes: lists.flatMap(([text, items]) => (items.length > 0 ? `${text}: ${summarize(items, 6)}.` : [])),
  };
}

function givenRules(name: string, given: Migration, kinds: TypeRef[], profiles: Profile[]): Rules {
  const migration = withMetadata(given, { name });
  for (const side of ['Source', 'Target'] as const) requireProxy(migration, side);
  const profile = profileFor(profiles, kinds);
  const { inactive } = migration.spec.operators.source;
  return {
    migration,
    refusals: [whyUnfit(profile) ?? []].flat(),
    notes:
      inactive && profile?.inactive && profile.inactive !== inactive
        ? [
            `The Migration says inactive: ${inactive}, and the profile of ${profile.operator} says ${profile.inactive}.`,
          ]
        : [],
  };
}

function withoutNewKind(objects: KubeObject[], newKinds: TypeRef[]): string[] {
  const kept = new Set(newKinds.map(groupKind));
  const left = objects.filter((object) => !kept.has(groupKind(object))).map(objectKey);
  if (left.length === 0) return [];
  return [
    `The new release has no CRD for these objects, so the canary does not try them: ${summarize(left)}.`,
  ];
}

/** The apps, and what would keep any of them from moving. */
async function surveyApps(
  client: KubeClient,
  { spec }: Migration,
  sources: CustomResource[],
  objects: KubeObject[],
): Promise<{ apps: string[]; refusals: string[] }> {
  const index = indexApps(spec, sources, objects);
  const apps = index.apps().sort();
  const obstaclesOf = surveyObstacles(client, spec, sources, objects, index);
  const refusals: string[] = [];
  await inParallel(apps, async (app) => void refusals.push(...(await obstaclesOf(app)).map(describeFinding)));
  return { apps, refusals: [...new Set(refusals)].sort() };
}

/** Not forced, so that a field which the deploy tool sets is a conflict. */
async function tryPatch(client: KubeClient, resource: Resource, patch: KubeObject): Promise<void> {
  const [path, query] = [
    objectPath(resource, patch.metadata),
    { dryRun: 'All', fieldManager: SIDECAR_MANAGER },
  ];
  await client.request({
    method: 'PATCH',
    path,
    query,
    body: patch,
    contentType: 'application/apply-patch+yaml',
  });
}

/** Sends every write as a dry run, so that the server's validation and admission have their say beforehand. */
async function serverRefusals(
  client: KubeClient,
  resources: Resource[],
  name: string,
  { add, patches }: Canary,
): Promise<string[]> {
  const refusals: string[] = [];
  await inParallel([...add, ...patches], async (object) => {
    const served = resources.find((each) => groupKind(each) === groupKind(object));
    const refuse = (problem: string): void => void refusals.push(`${nameOf(object)} ${problem}`);
    if (served === undefined)
      return refuse(`is of a kind that the cluster does not serve; install ${groupKind(object)} first`);
    const resource = { ...served, apiVersion: object.apiVersion };
    try {
      if (patches.includes(object)) return await tryPatch(client, resource, object);
      const stored = await client.get(resource, object.metadata, { metadataOnly: true });
      if (stored === undefined) await client.create(resource, object, { dryRun: true });
      else if (stored.metadata.labels?.[UPGRADE_LABEL] !== name)
        refuse(
          'exists, and the canary needs that name; delete it if it is left over from an earlier migration',
        );
    } catch (error) {
      if (!(error instanceof ApiError) || isTransient(error)) throw error;
      refuse(
        `is refused by the cluster; mend the release's values, or --sidecar: ${truncate(messageOf(error), 300)}`,
      );
    }
  });
  return refusals.sort();
}

export async function verdictOf(client: KubeClient, request: UpgradeRequest): Promise<Verdict> {
  const { name, namespace, sidecar } = request;
  refuseOlm(request.manifests);
  const newCrds = request.manifests.filter(isCrd);
  if (newCrds.length === 0)
    throw new UserError(
      "the new release holds no CRD; give its CRDs too, or turn them on in the chart's values",
    );
  const { resources } = await listableResources(client);
  const manifests = request.manifests.map((manifest) => {
    const isNamespaced =
      resources.find((each) => groupKind(each) === groupKind(manifest))?.namespaced ??
      !isClusterScoped(manifest);
    const home = manifest.metadata.namespace || namespace;
    return withMetadata(manifest, { namespace: isNamespaced ? home : undefined });
  });
  const from = request.migration?.spec.resources.map((each) => each.from.apiVersion);
  const [oldApi, installed, profiles] = await Promise.all([
    readOldApi(client, newCrds, from),
    readInstalled(client, resources, name, manifests),
    loadProfiles(),
  ]);
  const oldKinds = oldApi.oldCrds.flatMap(resourcesOfCrd);
  const sourcesOf = ({ spec }: Migration): CustomResource[] =>
    oldKinds.filter((type) => spec.resources.some((entry) => takes(entry, type)));
  const rules = request.migration
    ? givenRules(name, request.migration, sourcesOf(request.migration), profiles)
    : draftedRules(request, oldApi, newCrds, profiles);
  const migration = { ...rules.migration, spec: { ...rules.migration.spec, keepOriginals: true } };

  const newKinds = newCrds.flatMap(resourcesOfCrd);
  const obstacles = obstaclesToKeepingOriginals(migration.spec, {
    homeGroupOf: ({ apiVersion }) => homeOfShadowGroup(groupOf(apiVersion)),
    isNamespaced: ({ apiVersion, kind }) =>
      (homeOfShadowGroup(groupOf(apiVersion)) ? newKinds : oldKinds).find((each) => each.kind === kind)
        ?.namespaced,
  }).map(
    ({ field, why }) =>
      `${field}: ${why}, so the apps cannot come home in the same objects; use a Migration (docs/migration.md)`,
  );
  const survey = await surveyApps(client, migration, sourcesOf(migration), oldApi.objects);
  const verdict = {
    migration,
    apps: survey.apps,
    needsInactive:
      !request.migration &&
      missingInactive(migration.spec).length > 0 &&
      !profileFor(profiles, sourcesOf(migration)),
    refusals: [...rules.refusals, ...obstacles, ...survey.refusals],
    notes: [...rules.notes, ...withoutNewKind(oldApi.objects, newKinds)],
  };
  if (obstacles.length > 0) return verdict;
  let derived: Canary & Remarks;
  try {
    derived = deriveCanary({ manifests, installed, migration, sidecar });
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { ...verdict, refusals: [...verdict.refusals, error.message] };
  }
  const { refusals, notes, ...canary } = derived;
  const found = [
    ...verdict.refusals,
    ...refusals,
    ...(await serverRefusals(client, resources, name, canary)),
  ];
  const crds = { old: oldApi.oldCrds, shadow: canary.add.filter(isCrd), next: canary.crds };
  const outlook = { migration, sources: sourcesOf(migration), objects: oldApi.objects, crds };
  const promotion = found.length > 0 ? { refusals: found, notes: [] } : await forecastPromotion(outlook);
  return {
    ...verdict,
    canary,
    refusals: promotion.refusals,
    notes: [...verdict.notes, ...notes, ...promotion.notes],
  };
}
