import type { MigrationSpec } from '../api/migration.ts';
import type { Resource } from '../api/object.ts';
import { groupKind, groupOf, qualifiedName } from '../api/object.ts';
import { summarize } from '../data/text.ts';
import type { Setup } from '../handover/setup.ts';
import type { KubeClient } from '../kube/client.ts';
import { whoAmI } from '../kube/identity.ts';
import { ADMISSION_POLICIES, CRDS } from '../kube/resources.ts';
import {
  FENCE_PERMISSIONS,
  kindPermissions,
  missingPermissions,
  RECORD_PERMISSIONS,
} from '../migration/permissions.ts';
import type { Survey } from './survey.ts';

const STANDBY_LIMITS = {
  Label:
    'the operator must watch with the selector !shadowshift.dev/standby, which cannot be checked from here. ' +
    'To it the label looks like a delete event: if it cleans up on that alone, use standby: Custom',
  Unaware:
    'admission holds the operator off inactive objects and their children, but not off grandchildren ' +
    'or anything outside the cluster, such as a cloud database',
  None: 'nothing stops an operator from acting on both sides at once',
} as const;

export function standbyWarnings({ operators, resources }: MigrationSpec): string[] {
  const all = [
    operators.source,
    operators.target,
    ...resources.flatMap(({ to }) => to.map(({ operator }) => operator)),
  ];
  return Object.entries(STANDBY_LIMITS)
    .filter(([standby]) => all.some((operator) => operator?.standby === standby))
    .map(([standby, limit]) => `standby: ${standby}: ${limit}`);
}

export function webhookWarnings({ resources }: MigrationSpec): string[] {
  const hasWebhook = resources.some(({ to }) => to.some(({ webhook }) => webhook));
  return hasWebhook ? ['what a rollback would lose is not forecast for routes with a webhook'] : [];
}

async function shortNamesOf(client: KubeClient, resource: Resource): Promise<string[]> {
  const spec = (await client.get(CRDS, { name: qualifiedName(resource) }))?.['spec'];
  return (spec as { names?: { shortNames?: string[] } } | undefined)?.names?.shortNames ?? [];
}

/** kubectl takes a bare name for the first group in discovery that has it, and says nothing. */
export async function nameClashes(
  client: KubeClient,
  { kinds }: Setup,
  { everyKind }: Survey,
): Promise<string[]> {
  const short = new Map<string, string[]>();
  for (const { resource } of kinds) short.set(groupKind(resource), await shortNamesOf(client, resource));
  const namesOf = (resource: Resource): string[] => [
    resource.plural,
    ...(short.get(groupKind(resource)) ?? []),
  ];
  const clashes = new Map<string, string[]>();
  for (const { resource } of kinds.filter(({ side }) => side === 'Target')) {
    for (const name of namesOf(resource)) {
      const groups = everyKind
        .filter((each) => namesOf(each).includes(name))
        .map(({ apiVersion }) => groupOf(apiVersion) || 'core');
      if (groups.length < 2) continue;
      const text = `shows only ${groups[0]}, not ${groups.slice(1).join(' or ')}`;
      clashes.set(text, [...(clashes.get(text) ?? []), name]);
    }
  }
  return [...clashes].map(
    ([text, names]) => `kubectl get ${summarize(names)} ${text}; write names in full, as PLURAL.GROUP`,
  );
}

/** What would stall the Migration, or leave its children unknown. */
export async function clusterProblems(
  client: KubeClient,
  { kinds }: Setup,
  survey: Survey,
): Promise<string[]> {
  const problems: string[] = [];
  if (!survey.everyKind.some((each) => groupKind(each) === groupKind(ADMISSION_POLICIES))) {
    problems.push(
      'the cluster serves no ValidatingAdmissionPolicy, so no fence can stand; shadowshift needs Kubernetes 1.30 or later',
    );
  }
  const owned = new Set(survey.children.keys().flatMap((uid) => survey.children.get(uid).map(groupKind)));
  const missing = await missingPermissions(client, [
    ...kinds.flatMap(({ side, resource }) => kindPermissions(side, resource)),
    ...[...owned]
      .flatMap((kind) => survey.childKinds.get(kind) ?? [])
      .map((resource) => ({ resource, verbs: ['get', 'watch', 'patch'] })),
    ...FENCE_PERMISSIONS,
    ...RECORD_PERMISSIONS,
  ]);
  if (missing.length > 0) {
    const remedy =
      "grant what shadowshift rbac prints, or if the controller is another user, plan with --as and that user's name";
    problems.push(`${await whoAmI(client)} may not ${missing.join(', ')}; ${remedy}`);
  }
  const unknown = survey.unread.filter(({ forChildren }) => forChildren).map(({ what }) => what);
  if (unknown.length > 0) {
    problems.push(
      `children are unknown, because these cannot be listed: ${summarize(unknown.sort())}; allow that, or name the kinds of children in spec.childKinds`,
    );
  }
  return problems;
}
