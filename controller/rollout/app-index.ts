import type { AppMigration } from '../api/app-migration.ts';
import type { ObjectName } from '../api/object.ts';
import { nameKey } from '../kube/paths.ts';
import { isNewer } from '../kube/store.ts';
import type { RolloutApp } from './standing.ts';
import { toRolloutApp } from './standing.ts';

/** One Migration's apps, parsed once per change and sorted only when one comes or goes. */
export class AppIndex {
  readonly #apps = new Map<string, RolloutApp>();
  #order: string[] | undefined;

  get size(): number {
    return this.#apps.size;
  }

  put(record: AppMigration): void {
    const key = nameKey(record.metadata);
    const held = this.#apps.get(key);
    if (held && !isNewer(record.metadata.resourceVersion ?? '', held.resourceVersion)) return;
    if (!held) this.#order = undefined;
    this.#apps.set(key, toRolloutApp(record));
  }

  /** Takes in a write's reply ahead of the watch, unless the record has gone meanwhile. */
  update(record: AppMigration): void {
    if (this.#apps.has(nameKey(record.metadata))) this.put(record);
  }

  remove(name: ObjectName): boolean {
    const removed = this.#apps.delete(nameKey(name));
    if (removed) this.#order = undefined;
    return removed;
  }

  inOrder(): RolloutApp[] {
    this.#order ??= [...this.#apps].sort(([, a], [, b]) => (a.app < b.app ? -1 : 1)).map(([key]) => key);
    return this.#order.flatMap((key) => this.#apps.get(key) ?? []);
  }
}
