import type { AppMigration, Phase } from '../api/app-migration.ts';
import type { MigrationStatus } from '../api/migration.ts';
import { isCutOver, phaseOf } from '../progress/app.ts';

export type AppCounts = NonNullable<MigrationStatus['apps']>;
/** The little of an AppMigration that its Migration's status needs. */
export type CountedApp = { appName: string; phase: Phase; cutOver: boolean };

export function toCountedApp(appMigration: AppMigration): CountedApp {
  return { appName: appMigration.spec.app, phase: phaseOf(appMigration), cutOver: isCutOver(appMigration) };
}

export function countApps(apps: readonly CountedApp[]): AppCounts {
  const count = (phase: Phase): number => apps.filter((app) => app.phase === phase).length;
  return {
    total: apps.length,
    verified: count('Verified'),
    cutOver: count('CutOver'),
    completed: count('Completed'),
    blocked: count('Blocked'),
  };
}
