import { expect } from 'vitest';
import {
  APP_MIGRATIONS,
  type AppMigration,
  type AppMigrationSpec,
  appMigrationName,
  type AppState,
  namespaceOfApp,
  type Phase,
} from '../../controller/api/app-migration.ts';
import { findCondition } from '../../controller/api/conditions.ts';
import { type Migration, MIGRATIONS } from '../../controller/api/migration.ts';
import { DEFAULT_NAMESPACE } from '../../controller/api/object.ts';
import type { JsonObject } from '../../controller/data/json.ts';
import type { Cluster } from './cluster.ts';
import { eventually } from './wait.ts';

const PHASE_OF: Record<AppState, Phase> = {
  Mirrored: 'Verified',
  CutOver: 'CutOver',
  Completed: 'Completed',
};

/** Reads and steers one Migration's apps, as kubectl would. */
export class Apps {
  constructor(
    readonly cluster: Cluster,
    readonly migration: string,
  ) {}

  async get(app: string) {
    const name = appMigrationName(this.migration, app);
    for (const namespace of [namespaceOfApp(app), DEFAULT_NAMESPACE]) {
      const record = await this.cluster.client.get<AppMigration>(APP_MIGRATIONS, { name, namespace });
      if (record) return record;
    }
    return undefined;
  }

  /** Waits until the status is current and holds `expected`. A failure shows what the app says. */
  async until(app: string, expected: Phase | object): Promise<AppMigration> {
    return eventually(async () => {
      const record = await this.get(app);
      const wanted = typeof expected === 'string' ? { phase: expected } : expected;
      const says = `${app}: ${findCondition(record?.status?.conditions, 'Ready')?.message}`;
      expect(record?.status, says).toMatchObject({
        observedGeneration: record?.metadata.generation,
        ...wanted,
      });
      return record!;
    });
  }

  /** Waits until the app has a finding that holds `finding`. */
  blockedBy(app: string, finding: object) {
    return this.until(app, {
      phase: 'Blocked',
      findings: expect.arrayContaining([expect.objectContaining(finding)]),
    });
  }

  async patch(app: string, spec: Partial<AppMigrationSpec>) {
    const record = await eventually(async () => (await this.get(app)) ?? false);
    await this.cluster.client.patch(
      APP_MIGRATIONS,
      (record as AppMigration).metadata,
      { spec },
      { fieldManager: 'test' },
    );
  }

  /** Sets the state and waits until the app is there. */
  async move(app: string, state: AppState, spec: Partial<AppMigrationSpec> = {}) {
    await this.patch(app, { state, ...spec });
    return this.until(app, PHASE_OF[state]);
  }

  async condition(app: string, type: string) {
    return findCondition((await this.get(app))?.status?.conditions, type);
  }

  getMigration() {
    return this.cluster.client.get<Migration>(MIGRATIONS, { name: this.migration });
  }

  patchMigration(spec: JsonObject) {
    return this.cluster.client.patch(
      MIGRATIONS,
      { name: this.migration },
      { spec },
      { fieldManager: 'test' },
    );
  }

  /** Waits until the Migration's condition of this type is current and holds `expected`. */
  migrationIs(type: string, expected: object = { status: 'True' }) {
    return eventually(async () => {
      const migration = await this.getMigration();
      const condition = findCondition(migration?.status?.conditions, type);
      const says = findCondition(migration?.status?.conditions, 'Ready')?.message;
      expect(condition, says).toMatchObject({
        observedGeneration: migration?.metadata.generation,
        ...expected,
      });
      return condition!;
    });
  }

  async deleteMigration() {
    await this.cluster.client.delete(MIGRATIONS, { name: this.migration });
    await eventually(async () => (await this.getMigration()) === undefined);
  }
}
