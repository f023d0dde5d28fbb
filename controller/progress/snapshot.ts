import type { AppMigration, Phase } from '../api/app-migration.ts';
import { isGenuine } from '../api/app-migration.ts';
import type { Condition } from '../api/conditions.ts';
import { findCondition } from '../api/conditions.ts';
import type { Migration } from '../api/migration.ts';

/** The part of a Store that telemetry reads. */
export type Cache<T> = { values(): Iterable<T>; readonly error: Error | undefined };
export type Caches = { migrations: Cache<Migration>; apps: Cache<AppMigration> };

export type MigrationRecords = { migration: Migration; apps: AppMigration[] };

const byText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

/** Each Migration with its genuine apps, both in name order. */
export function groupRecords(
  migrations: Iterable<Migration>,
  apps: Iterable<AppMigration>,
): MigrationRecords[] {
  const groups = new Map<string, MigrationRecords>();
  for (const migration of migrations) groups.set(migration.metadata.name, { migration, apps: [] });
  for (const app of apps) {
    const group = groups.get(app.spec.migration);
    if (group && isGenuine(app, group.migration.status?.controllerNamespace)) group.apps.push(app);
  }
  for (const group of groups.values()) group.apps.sort((a, b) => byText(a.spec.app, b.spec.app));
  return [...groups.values()].sort((a, b) => byText(a.migration.metadata.name, b.migration.metadata.name));
}

export function cacheError({ migrations, apps }: Caches): Error | undefined {
  return migrations.error ?? apps.error;
}

export function stallOf(migration: Migration): Condition | undefined {
  const stalled = findCondition(migration.status?.conditions, 'Stalled');
  return stalled?.status === 'True' ? stalled : undefined;
}

export function phaseOf(app: AppMigration): Phase {
  return app.status?.phase ?? 'Copying';
}

/** Cut over, with edits that a rollback would lose. A completed app has nothing to roll back to. */
export function isIrreversible({ status }: AppMigration): boolean {
  if (status?.active !== 'Target' || status.completing || status.phase === 'Completed') return false;
  return findCondition(status.conditions, 'Reversible')?.status === 'False';
}

/** When the app last deployed an old manifest, for as long as that matters. */
export function oldManifestAt({ status }: AppMigration): string | undefined {
  return status?.active === 'Target' && status.phase !== 'Completed' ? status.lastForwardedAt : undefined;
}

export function handoverSeconds(app: AppMigration, now: number): number {
  const startedAt = app.status?.handover?.startedAt;
  return startedAt === undefined ? 0 : Math.max(0, (now - Date.parse(startedAt)) / 1000);
}

export type Attention = { app: string; reason: string };

/** What a person should look at, most urgent first. The reason of a blocked app is its commonest finding's. */
export function needingAttention({ migration, apps }: MigrationRecords, now: number): Attention[] {
  const { drainSeconds, timeoutSeconds } = migration.spec.handover;
  const flag = (reason: string, test: (app: AppMigration) => boolean): Attention[] =>
    apps.filter(test).map((app) => ({ app: app.spec.app, reason }));
  const failed = new Set(migration.status?.rollout?.failures.map((failure) => failure.app));
  const blocked = apps.filter((app) => phaseOf(app) === 'Blocked');
  return [
    ...flag('ClosedTooLong', (app) => handoverSeconds(app, now) > drainSeconds + timeoutSeconds),
    ...flag('RollbackLosesEdits', isIrreversible),
    ...flag('FailedInRollout', (app) => failed.has(app.spec.app) && app.spec.state === 'Mirrored'),
    ...blocked.map((app) => ({ app: app.spec.app, reason: mainReason(app) ?? 'Blocked' })),
  ];
}

export function mainReason({ status }: AppMigration): string | undefined {
  const [commonest] = Object.entries(status?.findingReasons ?? {}).sort(([, a], [, b]) => b - a);
  return commonest?.[0] ?? status?.findings?.[0]?.reason;
}

export function countBy<T>(items: readonly T[], test: (item: T) => boolean): number {
  return items.reduce((sum, item) => sum + Number(test(item)), 0);
}
