// What a request comes to for each CRD. It is worked out anew before every step, so it holds only what is left to do.
import type { Crd } from '../../api/custom-resource-definition.ts';
import { sideOfOriginals } from '../../api/identity.ts';
import type { Migration } from '../../api/migration.ts';
import { isRetired } from '../../api/migration.ts';
import type { TypeRef } from '../../api/object.ts';
import { groupKind, groupOf, isTerminating, versionOf } from '../../api/object.ts';
import { firstLegOf, isReturning, returnNameOf, vacatedCrds } from '../../api/retirement.ts';
import { homeGroupOf } from '../../api/shadow-crd.ts';
import { rulesOn } from '../../conversion/watched-crds.ts';
import { UserError } from '../../data/errors.ts';
import type { JsonObject } from '../../data/json.ts';
import { summarize } from '../../data/text.ts';
import {
  defines,
  givenCrds,
  isReplacing,
  kindOfCrd,
  listableAs,
  servedVersions,
  serving,
} from './crd-shapes.ts';
import type { KeptKind } from './kept-kinds.ts';
import { keptKinds, warningsAbout } from './kept-kinds.ts';
import type { Request, ReturnRequest } from './request.ts';
import { refuse } from './request.ts';
import type { KindMapping } from './second-leg.ts';
import { secondLegOf } from './second-leg.ts';
import type { Snapshot } from './state.ts';

export type Removal = { installed: Crd } & ({ type: 'unserve' | 'delete' } | { type: 'replace'; next: Crd });
/** A new CRD that is to be created, or whose replacement of `installed` is to be finished. */
export type Install = { next: Crd; installed?: Crd };

export type Plan = {
  keepsOriginals: boolean;
  /** The kinds whose CRDs are upgraded with their objects in them. */
  kinds: KeptKind[];
  /** The old CRDs that must be proved empty. */
  removals: Removal[];
  installs: Install[];
  /** The CRDs at home whose old version only shadowshift's webhook still serves. */
  twoVersions: Crd[];
  second?: Migration;
  warnings: string[];
};

const NOTHING: Plan = {
  keepsOriginals: false,
  kinds: [],
  removals: [],
  installs: [],
  twoVersions: [],
  warnings: [],
};
const MAX_NAME = 63;

const nameOf = ({ metadata }: Crd): string => metadata.name;

/** The CRDs that still hold the Migration's old API. */
export function oldCrds({ migration, crds }: Pick<Snapshot, 'migration' | 'crds'>): Crd[] {
  return crds.filter(
    (crd) =>
      migration.status?.sourceKinds?.some((type) => defines(crd, type)) &&
      !vacatedCrds(migration).includes(nameOf(crd)) &&
      !isReplacing(crd) &&
      !isTerminating(crd),
  );
}

export function targetCrds({ migration: { spec, status }, crds }: Snapshot): Crd[] {
  const types = spec.targetCluster ? [] : (status?.targetKinds ?? []);
  return crds.filter((crd) => types.some((type) => defines(crd, type)));
}

function removalsOf(snapshot: Snapshot, deletes: boolean, installs: readonly Install[] = []): Removal[] {
  return oldCrds(snapshot).flatMap((installed): Removal[] => {
    const next = installs.find((each) => each.installed === installed)?.next;
    if (next !== undefined) return [{ type: 'replace', installed, next }];
    if (deletes) return [{ type: 'delete', installed }];
    return isRetired(snapshot.migration) && !listableAs(installed) ? [] : [{ type: 'unserve', installed }];
  });
}

function planRetire(snapshot: Snapshot, deleteCrds = false): Plan {
  const { migration, crds } = snapshot;
  const isSecondLeg = firstLegOf(migration) !== undefined;
  const types = migration.status?.sourceKinds ?? [];
  const warnings = crds.flatMap((crd) => {
    if (types.every(({ apiVersion }) => groupOf(apiVersion) !== crd.spec.group)) return [];
    const left = `CRD ${nameOf(crd)} is left alone`;
    if (deleteCrds && vacatedCrds(migration).includes(nameOf(crd))) return `${left}: it holds the new API.`;
    const isUnused = isSecondLeg && !types.some((type) => defines(crd, type));
    return isUnused ? `${left}: this Migration did not use it.` : [];
  });
  if (migration.spec.targetCluster)
    warnings.push('Only a running controller lifts the fence in the target cluster.');
  const twoVersions = sideOfOriginals(migration) === 'Target' ? targetCrds(snapshot).filter(rulesOn) : [];
  return { ...NOTHING, removals: removalsOf(snapshot, deleteCrds || isSecondLeg), twoVersions, warnings };
}

/** Targets that are in their final group already need no mapping. */
export function mappingsHome(targets: readonly TypeRef[], crds: readonly Crd[]): KindMapping[] {
  return targets.flatMap((from) => {
    const crd = crds.find((each) => defines(each, from));
    const group = crd && homeGroupOf(crd);
    return group
      ? { from, to: { apiVersion: `${group}/${versionOf(from.apiVersion)}`, kind: from.kind } }
      : [];
  });
}

function serves(crd: Crd, type: TypeRef): boolean {
  return defines(crd, type) && servedVersions(crd).includes(versionOf(type.apiVersion));
}

function givenFor(type: TypeRef, given: readonly Crd[]): Crd {
  const [crd, second] = given.filter((each) => kindOfCrd(each) === groupKind(type));
  if (second !== undefined)
    refuse('NewCrd', groupKind(type), 'the files define it twice', 'give only the new CRD');
  if (crd !== undefined && serves(crd, type)) return crd;
  const found = crd
    ? `CRD ${nameOf(crd)} serves only ${servedVersions(crd).join(', ')}`
    : 'the files have no CRD for it';
  const fix = 'give the CRDs that the shadow CRDs were made from';
  return refuse('NewCrd', groupKind(type), `comes home as ${type.apiVersion}, but ${found}`, fix);
}

/** Why `next` cannot be served while `old` exists, even unserved. */
function clash(old: Crd, next: Crd): string | undefined {
  if (old.spec.group !== next.spec.group) return undefined;
  if (nameOf(old) === nameOf(next)) {
    const [change] = [
      ['kind', old.spec.names.kind, next.spec.names.kind],
      ['scope', old.spec.scope, next.spec.scope],
    ].flatMap(([field, was, is]) => (was === is ? [] : `${field} changes from ${was} to ${is}`));
    return change && `its ${change}, which Kubernetes does not allow in place`;
  }
  const namesOf = ({ spec: { names } }: Crd): string[] =>
    [names.kind, names.plural, names.singular ?? names.kind.toLowerCase(), names.shortNames ?? []].flat();
  const shared = namesOf(old).find((name) => namesOf(next).includes(name));
  return shared && `it holds the name ${shared}, which CRD ${nameOf(next)} needs`;
}

/** How the CRD for `type` gets into its group, if it is not there yet. No CRD but the Migration's old ones is touched. */
function installOf(type: TypeRef, snapshot: Snapshot, given: readonly Crd[], deleteCrds = false): Install[] {
  const old = oldCrds(snapshot);
  const standing = snapshot.crds.filter((crd) => !isTerminating(crd));
  if (standing.some((crd) => serves(crd, type) && !old.includes(crd) && !isReplacing(crd))) return [];
  const next = givenFor(type, given);
  const installed = standing.find((crd) => nameOf(crd) === nameOf(next));
  for (const crd of standing) {
    const why = clash(crd, next);
    const stop = (message: string, fix: string): never =>
      refuse('NewCrd', `CRD ${nameOf(crd)}`, message, fix);
    if (why === undefined && (crd !== installed || isReplacing(crd))) continue;
    if (!old.includes(crd))
      stop(
        `is in the way of ${type.kind} in ${type.apiVersion}, and this Migration did not move its objects`,
        'upgrade or remove it yourself, or migrate it first',
      );
    if (why === undefined) continue;
    if (crd === installed && servedVersions(serving(crd)).some((name) => servedVersions(next).includes(name)))
      stop(
        `must be made again under the same version: ${why}. The garbage collector would miss so quick a change, and could delete children`,
        'run shadowshift retire with --delete-crds, wait two minutes, then run this again',
      );
    if (!deleteCrds)
      stop(`must be deleted first: ${why}`, 'add --delete-crds to have it deleted once it is proved empty');
  }
  return [{ next, installed: installed && !clash(installed, next) ? installed : undefined }];
}

function mappingsOf({ migration, crds }: Snapshot): KindMapping[] {
  const { name } = migration.metadata;
  const stop = (why: string): never => {
    throw new UserError(
      `Migration ${name} ${why}, so there is nothing to bring home. To finish: shadowshift retire ${name}`,
    );
  };
  if (migration.spec.targetCluster) stop('moves objects to another cluster');
  if (firstLegOf(migration) !== undefined) stop('is a second leg already');
  if (returnNameOf(name).length > MAX_NAME)
    throw new UserError(
      `the name ${returnNameOf(name)} is over ${MAX_NAME} characters; delete the completed Migration and apply it again under a shorter name`,
    );
  const mappings = mappingsHome(migration.status?.targetKinds ?? [], crds);
  return mappings.length > 0 ? mappings : stop('has no target in a shadow group');
}

function planInNewObjects(
  request: ReturnRequest,
  snapshot: Snapshot,
  mappings: KindMapping[],
  given: Crd[],
): Plan {
  const { migration } = snapshot;
  const routes = mappings.map(({ to }) => ({
    to,
    installs: installOf(to, snapshot, given, request.deleteCrds),
  }));
  const installs = routes.flatMap((route) => route.installs);
  const second = secondLegOf(migration, mappings, request.overrides ?? {}, false);
  const { policy, suspend, operators } = second.spec;
  const present = routes.filter((route) => route.installs.length === 0).map(({ to }) => groupKind(to));
  const staying = (migration.status?.targetKinds ?? []).filter((type) =>
    mappings.every(({ from }) => from !== type),
  );
  const unused = given.filter((crd) => mappings.every(({ to }) => groupKind(to) !== kindOfCrd(crd)));
  const user = operators.source.username;
  const warnings = [
    present.length > 0 && `Served on the new API already, and left as they are: ${summarize(present)}.`,
    staying.length > 0 &&
      `In their final group already, and not moved again: ${summarize(staying.map(groupKind))}.`,
    unused.length > 0 &&
      `Not installed, as no shadow kind comes home to them: ${summarize(unused.map(nameOf))}.`,
    user !== undefined &&
      user === operators.target.username &&
      `Both operators run as ${user}, so admission cannot keep one off the other's children. Give the new one its own user with --target-operator.`,
    policy !== undefined &&
      !suspend &&
      `Policy ${policy} starts moving apps at once. Unless the operator for the original group is ready, add --suspend.`,
  ].filter((warning) => warning !== false);
  const removals = removalsOf(snapshot, request.deleteCrds === true, installs);
  return { ...NOTHING, removals, installs, second, warnings };
}

function planReturn(request: ReturnRequest, snapshot: Snapshot, webhooks: readonly JsonObject[]): Plan {
  const { migration, second } = snapshot;
  const { name } = migration.metadata;
  const given = givenCrds(request.crds);
  const keepsOriginals = request.keepOriginals === true || sideOfOriginals(migration) === 'Source';
  if (second !== undefined && firstLegOf(second) !== name)
    throw new UserError(
      `a Migration named ${returnNameOf(name)} exists, and is not the second leg of ${name}`,
    );
  if (!keepsOriginals && (isReturning(migration) || (second && isReturning(second))))
    throw new UserError('a run with --keep-originals has not finished; give that option to carry on');
  if (keepsOriginals && isRetired(migration) && !second?.spec.keepOriginals)
    throw new UserError(
      `Migration ${name} is retired, so its originals are gone; leave out --keep-originals`,
    );
  if (!keepsOriginals && Object.values(request.webhook ?? {}).some(Boolean))
    throw new UserError('--conversion-webhook and --conversion-ca need --keep-originals');
  if (keepsOriginals && request.deleteCrds)
    throw new UserError(`Migration ${name} keeps the originals, and so their CRDs; leave out --delete-crds`);
  if (second !== undefined && !(isReturning(second) && vacatedCrds(migration).length === 0)) {
    const warnings = isReturning(second)
      ? []
      : [`Migration ${returnNameOf(name)} exists, and is left as it is.`];
    return { ...NOTHING, keepsOriginals, second, warnings };
  }
  const mappings = mappingsOf(snapshot);
  if (!keepsOriginals) return planInNewObjects(request, snapshot, mappings, given);
  const kinds = keptKinds(request, snapshot, webhooks, (type) => givenFor(type, given));
  return {
    ...NOTHING,
    keepsOriginals,
    kinds,
    second: second ?? secondLegOf(migration, mappings, request.overrides ?? {}, true),
    warnings: kinds.flatMap((kind) => warningsAbout(kind, snapshot.migration)),
  };
}

/** `webhooks` are the ways to call a conversion webhook of shadowshift's. Throws a Refusal if the request cannot work. */
export function planOf(request: Request, snapshot: Snapshot, webhooks: readonly JsonObject[] = []): Plan {
  return request.type === 'retire'
    ? planRetire(snapshot, request.deleteCrds)
    : planReturn(request, snapshot, webhooks);
}
