// What `promote` will say of a release, as far as that can be known before any app has moved.
import { asCrd } from '../api/custom-resource-definition.ts';
import type { Migration } from '../api/migration.ts';
import type { CustomResource, KubeObject } from '../api/object.ts';
import { groupKind, versionOf } from '../api/object.ts';
import { resourcesOfCrd } from '../api/shadow-crd.ts';
import { UPGRADE_LABEL } from '../api/upgrade.ts';
import { summarize } from '../data/text.ts';
import type { Remarks } from '../release/types.ts';
import { promotionOf } from './execute.ts';
import { callsWebhook, contentBlockers } from './way-home/check-originals.ts';
import { givenCrds, lingeringVersions, servedVersions, storageVersion } from './way-home/crd-shapes.ts';
import type { KeptKind } from './way-home/kept-kinds.ts';
import { chartSetting, legsOf, newObjectsInstead } from './way-home/kept-kinds.ts';
import { planOf } from './way-home/plan.ts';
import type { Blocker } from './way-home/request.ts';
import { blocker, describeBlocker, Refusal } from './way-home/request.ts';
import { prunedView } from './way-home/switch-marks.ts';

export type Outlook = {
  migration: Migration;
  sources: CustomResource[];
  objects: KubeObject[];
  crds: Record<'old' | 'shadow' | 'next', KubeObject[]>;
};

/** shadowshift's conversion webhook need not run before the promotion, so its address does not matter yet. */
const ANY_WEBHOOK = [{}];

/** Until the user's deploy, which follows the promotion, the vendor's webhook is the old release's. */
function unansweredConversion({ installed, next, convert }: KeptKind, instead: string): Blocker[] {
  const added = servedVersions(next).filter((name) => !servedVersions(installed).includes(name));
  if (convert || next.spec.conversion?.strategy !== 'Webhook' || added.length === 0) return [];
  const message = `converts to ${summarize(added)} by a webhook that the running release lacks, so it cannot be put in place before that is upgraded`;
  return [blocker('Conversion', `CRD ${next.metadata.name}`, message, instead)];
}

function stillStored({ installed, next }: KeptKind): Blocker[] {
  const { name } = next.metadata;
  const lingering = lingeringVersions(installed, next);
  if (lingering.length === 0) return [];
  const message = `may still hold objects as ${summarize(lingering)}, which the new CRD lacks`;
  const store = lingering.includes(storageVersion(installed)) ? 'store a version that both have, and ' : '';
  return [blocker('NewCrd', `CRD ${name}`, message, `first ${store}run shadowshift migrate-storage ${name}`)];
}

function droppedVersions(kinds: readonly KeptKind[]): string[] {
  const dropped = kinds
    .filter(({ convert }) => convert)
    .map(({ old }) => `${old.kind} ${versionOf(old.apiVersion)}`);
  if (dropped.length === 0) return [];
  return [
    `The new release drops ${summarize(dropped)}, which the teams' manifests name. Before you promote, upgrade shadowshift's chart with ${chartSetting(kinds)}, and see docs/upgrades.md.`,
  ];
}

export async function forecastPromotion({ migration, sources, objects, crds }: Outlook): Promise<Remarks> {
  const { name } = migration.metadata;
  const shadows = crds.shadow.flatMap(resourcesOfCrd);
  const targetKinds = shadows.filter((type) =>
    migration.spec.resources.some(({ from, to }) =>
      to.some(({ apiVersion }) => apiVersion === type.apiVersion && (from.kind ?? type.kind) === type.kind),
    ),
  );
  const first = {
    ...migration,
    metadata: { name, labels: { [UPGRADE_LABEL]: name } },
    status: { sourceKinds: sources, targetKinds },
  };
  const instead = newObjectsInstead(first);
  const present = [...crds.old.map(asCrd), ...givenCrds(crds.shadow)];
  try {
    const snapshot = { migration: first, second: undefined, crds: present, hasLeftovers: false };
    const { kinds, second = first } = planOf(promotionOf(name, crds.next), snapshot, ANY_WEBHOOK);
    const legs = legsOf(first, second, kinds);
    const blockers = kinds.flatMap((kind) => [...stillStored(kind), ...unansweredConversion(kind, instead)]);
    for (const kind of kinds)
      for (const original of objects.filter((object) => groupKind(object) === groupKind(kind.old))) {
        const view = callsWebhook(kind) ? undefined : prunedView(kind, original);
        blockers.push(...(await contentBlockers({ legs, kind, instead }, original, view)));
      }
    return { refusals: blockers.map(describeBlocker), notes: droppedVersions(kinds) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { refusals: error.blockers.map(describeBlocker), notes: [] };
  }
}
