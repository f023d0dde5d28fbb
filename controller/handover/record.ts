import type { AppMigration, AppState } from '../api/app-migration.ts';
import { APP_MIGRATIONS, appMigrationName, MIGRATION_LABEL, namespaceOfApp } from '../api/app-migration.ts';
import type { App } from './view.ts';
import { inState, isInFlight, isLiveTarget } from './view.ts';

/** Whether the app reaches beyond the namespace in its name, so that no team alone may steer it. */
export function spansNamespaces(app: App): boolean {
  const home = namespaceOfApp(app.app);
  const objects = [
    ...[...app.byUid.values()].map(({ stored }) => stored),
    ...[...app.expected.values()].map(({ output }) => output.object),
  ];
  return objects.some(({ metadata }) => metadata.namespace !== home);
}

/** Where the marks say that the app was, or was going. */
function stateFromMarks(app: App): AppState {
  const targets = [...app.marked.values()];
  if (app.kept.some((source) => inState(source, 'released'))) return 'Completed';
  if (targets.some(isInFlight)) return 'Mirrored';
  return app.kept.length > 0 || app.live.some(isInFlight) || targets.some(isLiveTarget)
    ? 'CutOver'
    : 'Mirrored';
}

/** An app's first record, or one to replace a record that was deleted. The latter is held. */
export function newRecord(app: App): AppMigration {
  const { name: migration, controllerNamespace } = app.setup;
  const wasKnown = app.marked.size > 0 || app.kept.length > 0;
  return {
    apiVersion: APP_MIGRATIONS.apiVersion,
    kind: APP_MIGRATIONS.kind,
    metadata: {
      name: appMigrationName(migration, app.app),
      namespace: spansNamespaces(app) ? controllerNamespace : namespaceOfApp(app.app),
      labels: { [MIGRATION_LABEL]: migration },
    },
    spec: { migration, app: app.app, state: stateFromMarks(app), hold: wasKnown ? true : undefined },
  };
}
