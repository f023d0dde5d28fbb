import { readFile } from 'node:fs/promises';
import { isRetired } from '../api/migration.ts';
import { appView } from '../progress/app-view.ts';
import type { Reply, Route } from './listen.ts';
import { migrationView, urgentFirst } from '../progress/migration-view.ts';
import type { Caches, MigrationWithApps } from '../progress/migration.ts';
import { cacheError, groupByMigration } from '../progress/migration.ts';
import type { AppRow, MigrationView, PageData } from '../progress/view-types.ts';

const PAGE_SIZE = 50;
/** However many people watch, the caches are read once in this long. */
const SNAPSHOT_MS = 1000;
const ASSETS = new URL('../../dist/telemetry/page/', import.meta.url);
const CONTENT_TYPES: Record<string, string> = {
  html: 'text/html; charset=utf-8',
  css: 'text/css; charset=utf-8',
  js: 'text/javascript; charset=utf-8',
  svg: 'image/svg+xml',
};

type Snapshot = { at: number; entries: { group: MigrationWithApps; view: MigrationView }[] };

function takeSnapshot({ migrations, apps }: Caches, values: boolean): Snapshot {
  const entries = groupByMigration(migrations.values(), apps.values()).map((group) => {
    const view = migrationView(group, { values, now: Date.now() });
    return { group, view: { ...view, apps: urgentFirst(view.apps) } };
  });
  return { at: Date.now(), entries };
}

/** The browser gets one page of rows, which keeps it quick however many apps there are. */
function tableOf(apps: AppRow[], query: URLSearchParams): PageData['table'] {
  const words = (query.get('search') ?? '').toLowerCase().split(/\s+/, 16);
  const phase = query.get('phase');
  const matches = apps.filter((app) => {
    const text = `${app.name} ${app.phase.label} ${app.note}`.toLowerCase();
    return (!phase || app.phase.label === phase) && words.every((word) => text.includes(word));
  });
  const lastPage = Math.ceil(matches.length / PAGE_SIZE) - 1;
  const page = Math.max(0, Math.min(Math.trunc(Number(query.get('page'))) || 0, lastPage));
  const offset = page * PAGE_SIZE;
  return {
    rows: matches.slice(offset, offset + PAGE_SIZE),
    matches: matches.length,
    offset,
    pageSize: PAGE_SIZE,
  };
}

function pageData({ at, entries }: Snapshot, query: URLSearchParams, values: boolean): PageData {
  const wanted = query.get('migration');
  const chosen = wanted
    ? entries.find(({ view }) => view.name === wanted)
    : (entries.find(({ group }) => !isRetired(group.migration)) ?? entries[0]);
  const common = { valuesShown: values, migrations: entries.map(({ view }) => view.name) };
  if (!chosen) return { ...common, table: tableOf([], query) };
  const { apps, ...migration } = chosen.view;
  const record = chosen.group.apps.find((app) => app.spec.app === query.get('app'));
  const app = record && appView(chosen.group.migration, record, { values, now: at });
  return { ...common, migration, table: tableOf(apps, query), app };
}

async function asset(path: string): Promise<Reply | undefined> {
  const [, name, extension = ''] =
    /^\/([a-z-]+\.(html|css|js|svg))$/.exec(path === '/' ? '/index.html' : path) ?? [];
  if (name === undefined) return undefined;
  try {
    return {
      status: 200,
      body: await readFile(new URL(name, ASSETS), 'utf8'),
      type: CONTENT_TYPES[extension],
    };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}

/** The status page and its data. Without `values`, nothing that may quote a field's value leaves the process. */
export function statusPage(caches: Caches, { values }: { values: boolean }): Route {
  let snapshot: Snapshot | undefined;
  return ({ pathname, searchParams }) => {
    if (pathname !== '/view.json') return asset(pathname);
    if (!snapshot || Math.abs(Date.now() - snapshot.at) >= SNAPSHOT_MS)
      snapshot = takeSnapshot(caches, values);
    const error = cacheError(caches);
    const stale = error && `The cluster cannot be read${values ? ` (${error.message})` : ''}.`;
    const data: PageData = { ...pageData(snapshot, searchParams, values), stale };
    return { status: 200, body: JSON.stringify(data), type: 'application/json' };
  };
}
