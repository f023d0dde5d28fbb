// What an Upgrade's status means for a person: whose move it is, and the one next command.
import { findCondition } from '../api/conditions.ts';
import { qualifiedName } from '../api/object.ts';
import { returnNameOf } from '../api/retirement.ts';
import type { ReleaseStatus, Stage, Upgrade, UpgradeWait } from '../api/upgrade.ts';
import { hasEnded, UPGRADES } from '../api/upgrade.ts';
import { describeAbsence } from './controller.ts';
import { stateOfStep } from './journey.ts';
import type { Step } from './steps.ts';
import { aimed, kubectl, MIGRATION_KIND, restoreController, step } from './steps.ts';
import type { Badge, JourneyStep, ReleaseView, Tone, UpgradeView } from './view-types.ts';
import type { ViewOptions } from './wording.ts';
import { aimCommandsIn } from './wording.ts';

const STAGE_VIEWS: Record<Stage, { tone: Tone; title?: string }> = {
  Preparing: { tone: 'moving', title: 'Start the canary' },
  Canary: { tone: 'moving', title: 'Move the apps to it' },
  AwaitingPromotion: { tone: 'ready', title: 'Promote, or abort' },
  Promoting: { tone: 'moving', title: 'Put the new CRDs in place' },
  AwaitingRelease: { tone: 'ready', title: 'Upgrade your release' },
  Returning: { tone: 'moving', title: 'Move the apps home' },
  CleaningUp: { tone: 'moving', title: 'Clean up' },
  Succeeded: { tone: 'done' },
  Aborting: { tone: 'warning' },
  Aborted: { tone: 'neutral' },
};

export const UNSEEN = 'waiting for the controller to see it';

const PERSONS_STEPS: UpgradeWait['reason'][] = ['Promotion', 'Release', 'Approval', 'Resume'];

/** Whether the Upgrade goes as planned, and the next step is a person's. */
export function awaitsPerson(wait: Pick<UpgradeWait, 'reason'> | undefined): boolean {
  return wait !== undefined && PERSONS_STEPS.includes(wait.reason);
}

export function isStalled({ status }: Upgrade): boolean {
  return findCondition(status?.conditions, 'Stalled')?.status === 'True';
}

/** The Migration that holds its apps now. */
export function currentLegOf({ metadata, status }: Upgrade): string {
  return status?.promotedAt === undefined ? metadata.name : returnNameOf(metadata.name);
}

function journeyOf(stage: Stage): JourneyStep[] {
  if (stage === 'Aborting' || stage === 'Aborted') return [];
  const stages = Object.entries(STAGE_VIEWS);
  const current = stages.findIndex(([name]) => name === stage);
  return stages.flatMap(([, { title }], index) =>
    title ? { title, state: stateOfStep(index, current), current: index === current, detail: '' } : [],
  );
}

function releaseView(title: string, release: ReleaseStatus | undefined): ReleaseView[] {
  if (release === undefined) return [];
  const { pods, ready } = release;
  const health: Badge =
    pods === 0
      ? { label: 'Not running', tone: release.apps > 0 ? 'bad' : 'neutral' }
      : { label: `${ready}/${pods} ready`, tone: ready >= pods ? 'good' : ready > 0 ? 'warning' : 'bad' };
  return [{ title, health, ...release }];
}

function nextFor(upgrade: Upgrade, { reason, subject = '', namespace = '' }: UpgradeWait): Step {
  const { name } = upgrade.metadata;
  switch (reason) {
    case 'Promotion':
      return step('When you trust the new release (cannot be undone)', 'promote', [name]);
    case 'Release':
      return step(
        'Deploy the new release as you always do, then follow the rest',
        'status',
        [name],
        '--wait',
      );
    case 'Approval':
      return step('Approve the wave', 'approve', [name]);
    case 'Resume':
      return step('Let the apps move on', 'resume', [name]);
    case 'App':
      return step('See what is wrong, and how to go on', 'diff', [name, subject]);
    case 'Pod':
      return kubectl('See why it does not run', 'describe', [subject], '-n', namespace);
    case 'Migration':
      return kubectl('Read the cause and its remedy', 'describe', [MIGRATION_KIND, currentLegOf(upgrade)]);
    case 'Command':
      return step('Give it up, if you do not run the upgrade command again', 'abort', [name]);
    case 'Blockers':
    case 'Error':
      return step('Remove the cause, and it goes on by itself', 'status', [name], '--wait');
    case 'Working':
      return step('Follow it to the next step that needs you', 'status', [name], '--wait');
  }
}

type Move = Pick<UpgradeView, 'move' | 'message'> & { next: Step[] };

function moveOf(upgrade: Upgrade, options: ViewOptions): Move {
  const { metadata, status } = upgrade;
  const { controller } = options;
  if (hasEnded(upgrade)) {
    const message = findCondition(status?.conditions, 'Ready')?.message ?? '';
    const remove = kubectl('If you need no record of it', 'delete', [qualifiedName(UPGRADES), metadata.name]);
    return { move: 'Nobody', message, next: [remove] };
  }
  if (controller?.state === 'Absent') {
    const message = describeAbsence(controller, options.now) ?? '';
    return { move: 'You', message, next: [restoreController(controller, upgrade)] };
  }
  const seen = status?.observedGeneration === metadata.generation ? status?.waitingFor : undefined;
  const wait = seen ?? { reason: 'Working', message: UNSEEN, since: '' };
  const isYours = seen !== undefined && (awaitsPerson(seen) || isStalled(upgrade));
  const next = nextFor(upgrade, isYours ? wait : { ...wait, reason: 'Working' });
  return {
    move: isYours ? 'You' : 'Controller',
    message: aimCommandsIn(wait.message, options),
    next: [next],
  };
}

export function upgradeView(upgrade: Upgrade, options: ViewOptions): UpgradeView {
  const { metadata, spec, status = {} } = upgrade;
  const { stage = 'Preparing' } = status;
  const { next, ...move } = moveOf(upgrade, options);
  const stalled = isStalled(upgrade);
  const details = options.values ? (status.waitingFor?.details ?? []) : [];
  return {
    name: metadata.name,
    namespace: spec.namespace,
    stage,
    state: { label: stalled ? `${stage}, stalled` : stage, tone: stalled ? 'bad' : STAGE_VIEWS[stage].tone },
    since: status.since,
    from: status.from ?? [],
    to: status.to ?? [],
    journey: journeyOf(stage),
    releases: [...releaseView('Your release', status.installed), ...releaseView('Canary', status.canary)],
    migration: hasEnded(upgrade) ? undefined : currentLegOf(upgrade),
    canAbort: ['Preparing', 'Canary', 'AwaitingPromotion'].includes(stage),
    ...move,
    details: details.map((line) => aimCommandsIn(line, options)),
    next: aimed(next, options),
  };
}
