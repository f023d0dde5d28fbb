import type { AppMigration, Phase } from '../api/app-migration.ts';
import type { Migration } from '../api/migration.ts';
import { isRetired, MIGRATIONS } from '../api/migration.ts';
import { isTerminating, qualifiedName } from '../api/object.ts';
import { firstLegOf, isReturning } from '../api/retirement.ts';
import { deploysOldManifests, isIrreversible, phaseOf } from './app.ts';
import type { MigrationWithApps } from './migration.ts';
import { stallOf, whyAppsUnknown } from './migration.ts';
import type { NextStep } from './view-types.ts';
import { canKeepOriginals } from './journey.ts';
import { commandLine, whatCompleteDeletes } from './wording.ts';

const KIND = qualifiedName(MIGRATIONS);

function step(why: string, verb: string, names: string[], ...flags: string[]): NextStep {
  return { why, command: commandLine(verb, names, flags) };
}

/** Findings that an edit to the Migration's rules clears. */
const RULE_FAULTS =
  /^(NoRoute|\w+Failed|Field(Lost|Pruned|Defaulted)|FinalizerUndeclared|NameClash|Child(Unclaimed|Contested))$/;

function nextWhenBlocked({ spec, status }: AppMigration, rollback: NextStep): NextStep[] {
  const names = [spec.migration, spec.app];
  const reasons = Object.keys(status?.findingReasons ?? {});
  const look = step('See the findings with their values', 'diff', names);
  if (reasons.includes('Conflict')) {
    return [
      look,
      step("Settle the conflict with the new side's values", 'resolve', names, '--keep', 'target'),
      step("Or with the old side's", 'resolve', names, '--keep', 'source'),
    ];
  }
  if (status?.active === 'Target') return status.completing ? [look] : [look, rollback];
  const edit = {
    why: 'Change the rules; the app then unblocks by itself',
    command: `kubectl edit ${KIND} ${spec.migration}`,
  };
  return reasons.some((reason) => RULE_FAULTS.test(reason)) ? [look, edit] : [look];
}

export function nextForApp(migration: Migration, app: AppMigration): NextStep[] {
  const names = [app.spec.migration, app.spec.app];
  const rollback = isIrreversible(app)
    ? step('Go back to the old API and lose the edits listed', 'rollback', names, '--discard-edits')
    : step(
        `Go back to the old API, keeping ${app.status?.declaredLosses ? 'the other edits' : 'edits'}`,
        'rollback',
        names,
      );
  const phase = phaseOf(app);
  if (phase === 'Blocked') return nextWhenBlocked(app, rollback);
  if (phase === 'Verified' && app.spec.state === 'Mirrored') {
    const early = migration.spec.policy !== undefined && !app.spec.hold;
    return [step(early ? 'Cut over ahead of the policy' : 'Cut over to the new API', 'cutover', names)];
  }
  if (phase !== 'CutOver') return [];
  // Completing one app would close the way home in the same objects to all.
  if (canKeepOriginals({ migration, apps: [app] })) return [rollback];
  const when = deploysOldManifests(app) ? 'Once its manifests are converted, delete' : 'Delete';
  return [step(`${when} ${whatCompleteDeletes(migration)} (cannot be undone)`, 'complete', names), rollback];
}

function nextForRollout({ metadata, status }: Migration): NextStep | undefined {
  const names = [metadata.name];
  switch (status?.rollout?.phase) {
    case 'Halted':
      return step('Go on once the failure is understood', 'resume', names);
    case 'Suspended':
      return step('Let the policy go on', 'resume', names);
    case 'AwaitingApproval':
      return step(`Approve wave ${status.rollout.wave}`, 'approve', names);
    case 'Progressing':
      return step('Follow the rollout to its end', 'status', names, '--wait');
    default:
      return undefined;
  }
}

function keepOriginals(why: string, name: string): NextStep {
  return step(why, 'return', [name], '-f', 'NEW-CRDS.yaml', '--keep-originals');
}

/** What follows once every app is cut over. */
function nextAfterCutover(leg: MigrationWithApps): NextStep {
  const { name } = leg.migration.metadata;
  if (canKeepOriginals(leg))
    return keepOriginals('Put the new CRDs in place, to come home in the same objects', name);
  return step(`Delete ${whatCompleteDeletes(leg.migration)} (cannot be undone)`, 'complete', [name], '--all');
}

export function nextForMigration(leg: MigrationWithApps): NextStep[] {
  const { migration, apps, otherLeg } = leg;
  const { name } = migration.metadata;
  const first = firstLegOf(migration);
  if (isReturning(migration)) return [keepOriginals('If it was interrupted, carry on', first ?? name)];
  if (isRetired(migration)) {
    if (first === undefined && otherLeg !== undefined) return nextForMigration(otherLeg);
    if (first !== undefined)
      return [
        {
          why: 'Nothing needs the two Migrations any more',
          command: `kubectl delete ${KIND} ${first} ${name}`,
        },
      ];
    if (migration.spec.targetCluster) return [];
    return [
      step('If the objects are in a shadow group, bring them home', 'return', [name], '-f', 'V2-CRDS.yaml'),
    ];
  }
  if (migration.status === undefined) return [step('Start a controller, if none runs', 'controller', [])];
  if (stallOf(migration)) {
    return [
      {
        why: 'Read the cause and its remedy',
        command: `kubectl describe ${KIND} ${name}`,
      },
    ];
  }
  const firstIn = (phase: Phase): string | undefined => apps.find((app) => phaseOf(app) === phase)?.spec.app;
  const all = (...phases: Phase[]): boolean =>
    apps.length > 0 && !whyAppsUnknown(migration) && apps.every((app) => phases.includes(phaseOf(app)));
  const retiring = first === undefined ? 'Stop serving the old API' : 'Delete the shadow CRDs';
  if (all('Completed')) return [step(`${retiring} (cannot be undone)`, 'retire', [name])];
  const [blocked, verified, rollout] = [firstIn('Blocked'), firstIn('Verified'), nextForRollout(migration)];
  const steps = rollout ? [rollout] : [];
  if (blocked !== undefined) steps.push(step('See what blocks an app', 'diff', [name, blocked]));
  if (!rollout && verified !== undefined)
    steps.push(step('Cut over a verified app', 'cutover', [name, verified]));
  if (migration.spec.keepOriginals && all('Verified') && steps[0] !== undefined)
    steps[0] = {
      ...steps[0],
      why: `Upgrade the operator's first release, then ${steps[0].why.replace(/^./, (letter) => letter.toLowerCase())}`,
    };
  if (!rollout && all('CutOver', 'Completed')) steps.push(nextAfterCutover(leg));
  if (
    isTerminating(migration) &&
    apps.some(({ status }) => status?.active === 'Target' && !status.completing)
  ) {
    steps.unshift(step('Let the deletion go on with every app on the old API', 'rollback', [name], '--all'));
  }
  return steps;
}
