import type {
  JourneyStep,
  KindCount,
  MigrationSummary,
  RolloutView,
  RouteView,
  WaveView,
} from '../../progress/view-types.ts';
import type { Child } from './dom.ts';
import { badge, bar, commands, el, number, prose } from './dom.ts';
import { link, place } from './place.ts';

/** From furthest along to furthest behind, so that the bar fills from the left. */
const ORDER = [
  'Completed',
  'Completing',
  'CutOver',
  'CuttingOver',
  'RollingBack',
  'Verified',
  'Copying',
  'Blocked',
];
const SHOWN_FAILURES = 3;

function kindLine({ kind, version, total }: KindCount): HTMLElement {
  const [name = '', ...group] = kind.split('.');
  const api = el('span', 'muted api', `${group.join('.')}/${version}`);
  return el(
    'div',
    'kind',
    el('span', {}, el('strong', {}, name), ' ', api),
    el('span', 'count', number(total)),
  );
}

function route({ from, to }: RouteView): HTMLElement {
  return el(
    'li',
    {},
    kindLine(from),
    el('div', { class: 'targets', role: 'group', 'aria-label': 'becomes' }, ...to.map(kindLine)),
  );
}

function phaseFilter({ label, tone, count }: MigrationSummary['phases'][number]): Child {
  const chosen = place().get('phase') === label;
  const attributes = { class: `chip ${tone}`, 'aria-current': chosen ? 'true' : undefined };
  const changes = { phase: chosen ? '' : label, page: '' };
  return (
    (count > 0 || chosen) &&
    link(`phase ${label}`, changes, attributes, `${label} `, el('strong', {}, number(count)))
  );
}

export function overview(migration: MigrationSummary): HTMLElement[] {
  const { name, state, moved, total, fenceLive, oldManifestCount, routes, next } = migration;
  const phases = migration.phases.toSorted((a, b) => ORDER.indexOf(a.label) - ORDER.indexOf(b.label));
  const percent = total > 0 ? Math.floor((moved * 100) / total) : 0;
  const isUnknown = total === 0 && !migration.appsKnown;
  const deployers = `${number(oldManifestCount)} on old manifests`;
  const progress = el(
    'section',
    { class: 'card progress', 'aria-label': 'Progress' },
    el(
      'div',
      'card-head',
      el('h1', {}, name),
      badge(state),
      el('span', 'muted aside', fenceLive ? 'Fence live' : 'No fence'),
    ),
    el(
      'p',
      'headline',
      el('strong', {}, isUnknown ? '?' : `${percent}%`),
      el(
        'span',
        'muted',
        isUnknown ? 'Its apps are unknown' : `${number(moved)} of ${number(total)} apps on the new API`,
      ),
      oldManifestCount > 0 &&
        link('old', { search: 'old manifests', phase: '', page: '' }, { class: 'aside' }, deployers),
    ),
    bar(phases),
    el('nav', { class: 'chips', 'aria-label': 'Filter apps by phase' }, ...phases.map(phaseFilter)),
  );
  const kinds = el(
    'section',
    'card',
    el('h2', {}, 'Kinds'),
    el('ul', { class: 'routes', tabindex: '0', 'data-key': 'routes' }, ...routes.map(route)),
  );
  const steps = el('section', 'card next', el('h2', {}, 'Next'), ...commands(next, 'migration'));
  return next.length > 0 ? [progress, kinds, steps] : [progress, kinds];
}

function wave({ title, state, current, size, passed, moving, failed, followedBy }: WaveView): HTMLElement {
  return el(
    'li',
    { class: 'wave', 'aria-current': current ? 'step' : undefined },
    el('div', 'wave-head', el('strong', {}, title), badge(state)),
    bar([
      { tone: 'good', count: passed },
      { tone: 'moving', count: moving },
      { tone: 'rest', count: size - passed - moving },
    ]),
    el(
      'p',
      'muted',
      `${number(passed)} of ${number(size)} passed`,
      failed > 0 && el('span', 'bad tinted', ` · ${number(failed)} failed`),
      followedBy && ` · then ${followedBy}`,
    ),
  );
}

function journeyStep({ title, state, current, migration, detail }: JourneyStep): HTMLElement {
  const changes = { migration: migration ?? '', app: '', search: '', phase: '', page: '' };
  return el(
    'li',
    { class: 'wave', 'aria-current': current ? 'step' : undefined },
    el('div', 'wave-head', el('strong', {}, title), badge(state)),
    el(
      'p',
      'muted',
      migration && link(`journey ${migration}`, changes, {}, migration),
      migration && detail && ' · ',
      detail,
    ),
  );
}

export function journeyCard(steps: JourneyStep[]): HTMLElement {
  return el(
    'section',
    'card',
    el('div', 'card-head', el('h2', {}, 'Journey')),
    el('ol', 'waves', ...steps.map(journeyStep)),
  );
}

function fact(term: string, ...details: Child[]): HTMLElement[] {
  return [el('dt', {}, term), el('dd', {}, ...details)];
}

function facts(rollout: RolloutView): HTMLElement[] {
  const { halt, waitingFor, failureCount, skippedCount, unselectedCount } = rollout;
  const appLink = (scope: string, app: string): HTMLElement => link(`${scope} ${app}`, { app }, {}, app);
  const more = (count: number): Child => count > 0 && el('span', 'muted', `and ${number(count)} more`);
  const failures = rollout.failures
    .slice(-SHOWN_FAILURES)
    .map(({ app, message }) => el('div', {}, appLink('failed', app), `: ${message}`));
  const skipped = rollout.skipped
    .slice(0, 5)
    .map(({ app, reason }) =>
      el('span', 'skipped', appLink('skipped', app), el('span', 'muted', ` (${reason})`)),
    );
  return [
    halt
      ? fact('Halted', el('strong', 'bad tinted', ...prose(halt)))
      : waitingFor
        ? fact('Waiting', ...prose(waitingFor))
        : [],
    failureCount > 0 ? fact('Failed', ...failures, more(failureCount - failures.length)) : [],
    skippedCount > 0 ? fact('Skipped', ...skipped, more(skippedCount - skipped.length)) : [],
    unselectedCount > 0 ? fact('In no wave', number(unselectedCount)) : [],
  ].flat();
}

export function rolloutCard(rollout: RolloutView): HTMLElement {
  const { policy, phase, timeLeft, waves } = rollout;
  return el(
    'section',
    'card',
    el(
      'div',
      'card-head',
      el('h2', {}, `Rollout: ${policy}`),
      badge(phase),
      timeLeft && el('span', 'muted aside', `Time left: ${timeLeft}`),
    ),
    el('ol', 'waves', ...waves.map(wave)),
    el('dl', 'facts', ...facts(rollout)),
  );
}
