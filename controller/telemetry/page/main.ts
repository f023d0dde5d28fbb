import type { PageData } from '../../progress/view-types.ts';
import { appDetail, appTable } from './apps.ts';
import { byId, draw, el, focusKey } from './dom.ts';
import { journeyCard, overview, rolloutCard } from './overview.ts';
import { hrefWith, link, place } from './place.ts';

const POLL_MS = 2000;
const TIMEOUT_MS = 15_000;

const search = byId('search') as HTMLInputElement;
let latest: PageData | undefined;
let requests = 0;
let timer: number | undefined;
let openApp = place().get('app');

function showHealth(trouble: string | undefined): void {
  draw('connection', el('span', `badge ${trouble ? 'warning' : 'good'}`, trouble ? 'Out of date' : 'Live'));
  draw(
    'alerts',
    trouble && el('p', 'alert warning', `${trouble} This is the last that was known; trying again.`),
    ...(latest?.migration?.problems ?? []).map((problem) => el('p', 'alert bad', problem)),
  );
}

function show({ migrations, migration, table, app, valuesShown, stale }: PageData): void {
  const tab = (name: string): HTMLElement => {
    const current = name === migration?.name ? 'page' : undefined;
    const changes = { migration: name, app: '', search: '', phase: '', page: '' };
    return link(`migration ${name}`, changes, { 'aria-current': current }, name);
  };
  const absent =
    migrations.length > 0
      ? 'There is no such Migration. Choose one above.'
      : 'This cluster has no Migration yet.';
  document.title = migration
    ? `${migration.name} ${migration.moved}/${migration.total} · shadowshift`
    : 'shadowshift';
  draw('migrations', ...migrations.map(tab));
  draw('overview', ...(migration ? overview(migration) : [!stale && el('p', 'card empty', absent)]));
  draw('journey', migration?.journey && journeyCard(migration.journey));
  draw('rollout', migration?.rollout && rolloutCard(migration.rollout));
  draw('table', ...appTable(table, migration?.total ?? 0));
  draw('detail', ...(app ? appDetail(app, valuesShown) : []));
  byId('workspace').hidden = !migration;
  byId('detail').hidden = !app;
  showHealth(stale);
}

/** Opening an app takes the keyboard to it, and closing it goes back to its row. */
function followSelection(): void {
  const app = place().get('app');
  if (app !== null && app !== openApp) byId('detail').focus();
  if (app === null && openApp !== null) focusKey(`app ${openApp}`);
  openApp = app;
}

async function refresh(): Promise<void> {
  clearTimeout(timer);
  const request = ++requests;
  const data = await fetch(`view.json?${place().toString()}`, { signal: AbortSignal.timeout(TIMEOUT_MS) })
    .then((response) => (response.ok ? (response.json() as Promise<PageData>) : undefined))
    .catch(() => undefined);
  // A later request has overtaken this one, and will schedule the next.
  if (request !== requests) return;
  if (!document.hidden) timer = setTimeout(() => void refresh(), POLL_MS);
  if (!data) return showHealth('The server does not answer.');
  show((latest = data));
  followSelection();
}

function navigate(): void {
  search.value = place().get('search') ?? '';
  void refresh();
}

function onKey(event: KeyboardEvent): void {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const rows = [...document.querySelectorAll('tbody a')];
  const index = rows.findIndex((row) => row === event.target);
  const searching = event.target === search;
  let next: Element | undefined;
  if (event.key === '/' && !searching) next = search;
  if (event.key === 'ArrowDown' && (searching || index >= 0)) next = rows[index + 1];
  if (event.key === 'ArrowUp' && index >= 0) next = rows[index - 1] ?? search;
  if (event.key === 'Escape' && !searching && openApp !== null) location.hash = hrefWith({ app: '' });
  if (!(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.focus();
}

search.addEventListener('input', () => {
  history.replaceState(null, '', hrefWith({ search: search.value, page: '' }));
  void refresh();
});
addEventListener('hashchange', navigate);
addEventListener('keydown', onKey);
document.addEventListener('visibilitychange', () => void refresh());
navigate();
