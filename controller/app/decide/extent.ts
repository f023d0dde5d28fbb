import { namespaceOfApp } from '../../api/app-migration.ts';
import type { Finding } from '../../api/finding.ts';
import type { App } from '../model/app.ts';
import { isCutOver } from '../model/app.ts';

/** Its names must fit in one AppMigration, and its handover in one timeout. */
export const MAX_SOURCES_PER_APP = 5000;

export function isTooLarge(app: App): boolean {
  return app.stored.Source.size > MAX_SOURCES_PER_APP && !isCutOver(app);
}

export function tooLarge(app: App): Finding {
  const message = `it has ${app.stored.Source.size} objects, and an app may have ${MAX_SOURCES_PER_APP}`;
  const fix = 'create the Migration again with a finer spec.apps.groupBy';
  return { object: app.name, reason: 'TooLarge', message, fix };
}

/** Whether the app reaches beyond the namespace in its name, so that no team alone may steer it. */
export function spansNamespaces(app: App): boolean {
  const home = namespaceOfApp(app.name);
  const objects = [
    ...[...app.byUid.values()].map(({ stored }) => stored),
    ...[...app.expected.values()].map(({ output }) => output.object),
  ];
  return objects.some(({ metadata }) => metadata.namespace !== home);
}
