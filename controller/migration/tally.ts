import type { AppMigration, Phase } from '../api/app-migration.ts';
import { isGenuine } from '../api/app-migration.ts';
import type { ObjectName } from '../api/object.ts';

type Row = { migration: string; app: string; phase: Phase | undefined; cutOver: boolean };
export type AppCounts = {
  total: number;
  verified: number;
  cutOver: number;
  completed: number;
  blocked: number;
};

/** The little of each AppMigration that its Migration's status needs, so that counting parses nothing. */
export class Tally {
  readonly #rows = new Map<string, Row>();
  readonly #controllerNamespace: string;

  constructor(controllerNamespace: string) {
    this.#controllerNamespace = controllerNamespace;
  }

  /** Returns the Migration whose counts have changed, if any. */
  update({ name, namespace }: ObjectName, record: AppMigration | undefined): string | undefined {
    const key = `${namespace}/${name}`;
    const before = this.#rows.get(key);
    if (record === undefined || !isGenuine(record, this.#controllerNamespace)) {
      this.#rows.delete(key);
      return before?.migration;
    }
    const { migration, app } = record.spec;
    const { phase, active } = record.status ?? {};
    this.#rows.set(key, { migration, app, phase, cutOver: active === 'Target' && phase !== 'Completed' });
    return before !== undefined && before.phase === phase ? undefined : migration;
  }

  #of(migration: string): Row[] {
    return [...this.#rows.values()].filter((row) => row.migration === migration);
  }

  counts(migration: string): AppCounts {
    const rows = this.#of(migration);
    const count = (phase: Phase): number => rows.filter((row) => row.phase === phase).length;
    return {
      total: rows.length,
      verified: count('Verified'),
      cutOver: count('CutOver'),
      completed: count('Completed'),
      blocked: count('Blocked'),
    };
  }

  /** Apps that are cut over and not completed. */
  cutOver(migration: string): string[] {
    return this.#of(migration)
      .filter((row) => row.cutOver)
      .map(({ app }) => app)
      .sort();
  }
}
