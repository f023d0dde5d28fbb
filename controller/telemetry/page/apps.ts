import type { AppRow, AppView, FindingView, PageData } from '../../progress/view-types.ts';
import type { Child } from './dom.ts';
import { ago, badge, commands, el, number, prose } from './dom.ts';
import { link, place } from './place.ts';

const CLOCK = {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
} as const;

function row(app: AppRow): HTMLElement {
  const selected = place().get('app') === app.name ? 'true' : undefined;
  return el(
    'tr',
    selected ? 'selected' : '',
    el(
      'th',
      { scope: 'row' },
      link(`app ${app.name}`, { app: app.name }, { 'aria-current': selected }, app.name),
    ),
    el('td', {}, badge(app.phase)),
    el('td', 'muted wide', app.deployedBy.length > 0 && app.manifests),
    el('td', 'count wide', number(app.objects)),
    el('td', 'muted note', app.note),
    el('td', 'muted count wide', app.since !== undefined && ago(app.since)),
  );
}

function pager({ rows, matches, offset, pageSize }: PageData['table']): HTMLElement {
  const turn = (label: string, to: number): Child =>
    to >= 0 &&
    to * pageSize < matches &&
    link(label, { page: to > 0 ? String(to) : '' }, { class: 'chip' }, label);
  const page = offset / pageSize;
  const range = `${number(offset + 1)}–${number(offset + rows.length)} of ${number(matches)}`;
  return el(
    'nav',
    { class: 'pager', 'aria-label': 'Pages' },
    el('span', 'muted', range),
    turn('Previous', page - 1),
    turn('Next', page + 1),
  );
}

export function appTable(table: PageData['table'], total: number): HTMLElement[] {
  if (table.matches === 0) {
    const clear = link('clear', { search: '', phase: '', page: '' }, {}, 'Show all');
    return [
      total > 0
        ? el('p', 'empty', 'No app matches. ', clear)
        : el('p', 'empty', 'This Migration has no apps yet.'),
    ];
  }
  const columns = {
    App: '',
    Phase: '',
    Manifests: 'wide',
    Objects: 'count wide',
    Note: '',
    Changed: 'count wide',
  };
  const head = Object.entries(columns).map(([title, style]) =>
    el('th', { scope: 'col', class: style }, title),
  );
  return [
    el('table', {}, el('thead', {}, el('tr', {}, ...head)), el('tbody', {}, ...table.rows.map(row))),
    pager(table),
  ];
}

/** In "add to FIELD: LINE", the line is YAML to copy. */
function fixLine(fix: string): Child[] {
  const [, where, line] = /^(add [^:]+:) (- .+)$/.exec(fix) ?? [];
  return line ? [where, ' ', el('code', 'quoted', line)] : prose(fix);
}

function finding(
  { object, path, reason, message, expected, actual, fix }: FindingView,
  tone: string,
): HTMLElement {
  const value = (label: string, text: string | undefined): HTMLElement[] => [
    el('dt', {}, label),
    el('dd', {}, text === undefined ? el('span', 'muted', 'absent') : el('code', {}, text)),
  ];
  const differs = expected !== undefined || actual !== undefined;
  return el(
    'li',
    `finding ${tone}`,
    el('p', 'finding-head', el('strong', 'tinted', reason), path && el('code', {}, path)),
    el('p', 'muted', object),
    el('p', {}, message),
    el(
      'dl',
      'facts',
      ...(differs ? [...value('Expected', expected), ...value('Actual', actual)] : []),
      ...(fix ? [el('dt', {}, 'Fix'), el('dd', {}, ...fixLine(fix))] : []),
    ),
  );
}

function section(title: string, items: HTMLElement[], list?: 'ul' | 'ol'): Child {
  return (
    items.length > 0 && el('section', {}, el('h3', {}, title), ...(list ? [el(list, {}, ...items)] : items))
  );
}

export function appDetail(app: AppView, valuesShown: boolean): Child[] {
  const { name, phase, objects, children, findings, findingCount, lost } = app;
  const atStake = [...app.irreversible, ...app.declaredLosses];
  const timeline = app.timeline
    .toReversed()
    .map((entry) =>
      el(
        'li',
        `event ${entry.phase.tone}`,
        el('strong', {}, entry.phase.label),
        el('span', 'muted', entry.reason === entry.phase.label ? '' : entry.reason),
        el('time', { datetime: entry.at }, new Date(entry.at).toLocaleString(undefined, CLOCK)),
      ),
    );
  const size = `${number(objects)} ${objects === 1 ? 'object' : 'objects'}, ${number(children)} ${children === 1 ? 'child' : 'children'}`;
  const listed =
    findingCount > findings.length ? `, the first ${findings.length} of ${number(findingCount)}` : '';
  return [
    el(
      'div',
      'card-head',
      el('h2', {}, name),
      badge(phase),
      link('close', { app: '' }, { class: 'chip aside', 'aria-keyshortcuts': 'Escape' }, 'Close'),
    ),
    el('p', 'muted', [size, app.note].filter(Boolean).join(' · ')),
    findingCount === 0 && app.summary && el('p', {}, app.summary),
    section('Manifests', [
      ...app.deployedBy.map((tracker) => el('p', 'muted', tracker)),
      ...(app.deployProblem ? [el('p', 'warning tinted', app.deployProblem)] : []),
    ]),
    section(
      `Findings${listed}`,
      findings.map((entry) => finding(entry, 'bad')),
      'ul',
    ),
    section(
      'Edits that a rollback would lose',
      atStake.map((entry) => finding(entry, 'warning')),
      'ul',
    ),
    section(
      'Edits that the last rollback lost',
      lost.map((entry) => finding(entry, 'warning')),
      'ul',
    ),
    !valuesShown &&
      findings.length + atStake.length + lost.length > 0 &&
      el('p', 'muted', 'Field values can be secret, so this page leaves them out.'),
    section('Next', commands(app.next, 'app')),
    section('Timeline', timeline, 'ol'),
  ];
}
