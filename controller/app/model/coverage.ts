import type { AppMigrationStatus } from '../../api/app-migration.ts';
import { findCondition } from '../../api/conditions.ts';
import type { App, RecordedApp } from './app.ts';
import type { Source } from './member.ts';
import { isCreatedSince } from './member.ts';
import { ownersOf } from './owners.ts';

/** What the request to complete covers: the sources that the app had when the controller first saw it. */
export function coverageOf(app: RecordedApp): AppMigrationStatus['covered'] {
  const { spec, status } = app.appMigration;
  if (spec.state !== 'Completed') return undefined;
  if (status?.covered !== undefined && !spec.includeLate) return status.covered;
  // Version 0.1 kept no such list. What it had cut over by then is covered.
  const begun = status?.completing
    ? findCondition(status.conditions, 'Reversible')?.lastTransitionTime
    : undefined;
  const sources = [...app.originals, ...app.activeSources]
    .filter(({ mark }) => begun === undefined || spec.includeLate || mark !== undefined)
    .map(({ key }) => key);
  return {
    since: status?.covered?.since ?? begun ?? new Date(app.now).toISOString(),
    sources: sources.length > 0 ? sources.sort() : undefined,
  };
}

/** A label or an expression can move an object that has lived in another app. A namespace or a name cannot. */
function cannotHaveMoved(app: App, { stored, unmarked }: Source): boolean {
  if (ownersOf(stored).some(({ uid }) => app.byUid.has(uid))) return true;
  const { groupBy } = app.setup.spec.apps;
  return (groupBy === 'Namespace' || groupBy === 'Object') && app.setup.grouping(unmarked).app === app.name;
}

/** The sources that have joined the app since, apart from those that were created in it. */
export function uncoveredSources(app: RecordedApp): Source[] {
  const coverage = coverageOf(app);
  if (coverage === undefined) return [];
  const covered = new Set(coverage.sources);
  return app.activeSources.filter(
    (source) =>
      !covered.has(source.key) &&
      !(isCreatedSince(source.stored, coverage.since) && cannotHaveMoved(app, source)),
  );
}
