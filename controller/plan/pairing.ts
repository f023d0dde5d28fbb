import type { CustomResource, KubeObject } from '../api/object.ts';
import { groupOf, qualifiedName } from '../api/object.ts';
import { ORIGINAL_GROUP_ANNOTATION, resourcesOfCrd } from '../api/shadow-crd.ts';
import { UserError } from '../data/errors.ts';
import { summarize } from '../data/text.ts';

export type Pairing = {
  /** An old kind and the new kind that takes its place, if one does. */
  pairs: { old: CustomResource; next?: CustomResource }[];
  /** New kinds that take the place of none. */
  extra: CustomResource[];
  /** Installed CRDs whose names new ones need. */
  collisions: string[];
};

function oldVersionOf(crd: KubeObject, news: CustomResource[], from?: string): CustomResource | undefined {
  if (crd.metadata.annotations?.[ORIGINAL_GROUP_ANNOTATION] !== undefined) return undefined;
  const served = resourcesOfCrd(crd);
  if (from !== undefined) return served.find(({ apiVersion }) => apiVersion === from);
  const isNew = (type: CustomResource): boolean =>
    news.some((next) => next.apiVersion === type.apiVersion && next.kind === type.kind);
  return served.find((type) => !isNew(type));
}

/** Matches new kinds to old ones: by the CRD's name, then by kind, then by group. */
export function pairKinds(installed: KubeObject[], newCrds: KubeObject[], from?: string): Pairing {
  const news = newCrds.flatMap((crd) => resourcesOfCrd(crd).slice(0, 1));
  const candidates = installed.flatMap((crd) => oldVersionOf(crd, news, from) ?? []);
  const matching = (same: (old: CustomResource, next: CustomResource) => boolean): CustomResource[] =>
    candidates.filter((old) => news.some((next) => same(old, next)));
  const sameName = matching((old, next) => qualifiedName(old) === qualifiedName(next));
  const related = [
    from === undefined ? sameName : candidates,
    matching((old, next) => old.kind === next.kind),
    matching((old, next) => groupOf(old.apiVersion) === groupOf(next.apiVersion)),
  ].find((found) => found.length > 0);
  if (related === undefined) {
    throw new UserError(
      from === undefined
        ? 'no old CRD shares a name, kind or group with the new ones; name the old API with --from GROUP/VERSION'
        : `no old CRD serves ${from}`,
    );
  }
  const versions = [...new Set(related.map(({ apiVersion }) => apiVersion))];
  if (sameName.length === 0 && new Set(versions.map(groupOf)).size > 1) {
    throw new UserError(`the old API could be any of ${summarize(versions, 5)}; choose one with --from`);
  }
  const olds = candidates.filter(({ apiVersion }) => versions.includes(apiVersion));
  const onlyChoice = olds.length === 1 && news.length === 1 ? news[0] : undefined;
  const pairs = olds.map((old) => ({
    old,
    next:
      news.find((next) => qualifiedName(next) === qualifiedName(old)) ??
      news.find((next) => next.kind === old.kind) ??
      onlyChoice,
  }));
  return {
    pairs,
    extra: news.filter((next) => !pairs.some((pair) => pair.next === next)),
    collisions: sameName.map(qualifiedName),
  };
}
