import type { Tool, Tracker } from '../api/deploy-tools.ts';
import { trackerKey } from '../api/deploy-tools.ts';
import type { ObjectName, Resource } from '../api/object.ts';
import { digest } from '../data/json.ts';
import { MultiMap } from '../data/multimap.ts';
import type { KubeClient } from '../kube/client.ts';
import { coalesce } from '../kube/coalesce.ts';
import { Informer } from '../kube/informer.ts';
import { inParallel } from '../kube/parallel.ts';
import { nameKey } from '../kube/paths.ts';
import type { Inventory } from './deployer.ts';
import { DEPLOYERS } from './deployers.ts';
import { readInventory } from './read-inventory.ts';

type Entry = {
  tracker: Tracker;
  apps: Set<string>;
  inventory?: Inventory;
  refresh: () => Promise<Inventory>;
};

/** How often an inventory is read again if its read failed, or its tool's storage cannot be watched. */
const POLL_MS = 15_000;

/**
 * The inventories that apps have asked for, kept current. A tool's storage is watched, metadata only, from the
 * first time that one of its trackers is asked for, so untracked apps cost no request.
 */
export class InventoryCache {
  readonly #client: KubeClient;
  readonly #kinds: readonly Resource[];
  readonly #onChange: (app: string) => void;
  readonly #entries = new Map<string, Entry>();
  readonly #byPlace = new MultiMap<string, Entry>();
  /** The namespaces in which the watches have seen a tracker, by its tool and name. */
  readonly #namespaces = new MultiMap<string, string>();
  readonly #byApp = new Map<string, Entry[]>();
  readonly #watches = new Map<Tool, Informer>();
  readonly #poll = coalesce(() => this.#readUnwatched());
  #timer: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(client: KubeClient, kinds: readonly Resource[], onChange: (app: string) => void) {
    this.#client = client;
    this.#kinds = kinds;
    this.#onChange = onChange;
  }

  /** By tracker key. From now on `app` is told when one of these changes, and no longer of others. */
  async read(app: string, trackers: readonly Tracker[], fresh: boolean): Promise<Map<string, Inventory>> {
    const entries = trackers.map((tracker) => this.#entries.get(trackerKey(tracker)) ?? this.#add(tracker));
    this.#subscribe(app, entries);
    const inventories = new Map<string, Inventory>();
    await inParallel(entries, async ({ tracker, inventory, refresh }) => {
      inventories.set(trackerKey(tracker), fresh || inventory === undefined ? await refresh() : inventory);
    });
    return inventories;
  }

  stop(): void {
    this.#stopped = true;
    clearInterval(this.#timer);
    for (const watch of this.#watches.values()) watch.stop();
  }

  #subscribe(app: string, entries: Entry[]): void {
    for (const entry of entries) entry.apps.add(app);
    for (const entry of this.#byApp.get(app) ?? []) {
      if (entries.includes(entry) || !entry.apps.delete(app) || entry.apps.size > 0) continue;
      this.#entries.delete(trackerKey(entry.tracker));
      for (const place of placesOf(entry.tracker)) this.#byPlace.delete(place, entry);
    }
    if (entries.length > 0) this.#byApp.set(app, entries);
    else this.#byApp.delete(app);
  }

  #add(tracker: Tracker): Entry {
    const refresh = coalesce(async () => {
      const inventory = await readInventory(
        this.#client,
        { ...tracker, foundIn: await this.#locate(tracker) },
        this.#kinds,
      );
      const isNews = entry.inventory !== undefined && digest(entry.inventory) !== digest(inventory);
      entry.inventory = inventory;
      if (isNews) for (const app of entry.apps) this.#onChange(app);
      return inventory;
    });
    const entry: Entry = { tracker, apps: new Set(), refresh };
    this.#entries.set(trackerKey(tracker), entry);
    for (const place of placesOf(tracker)) this.#byPlace.add(place, entry);
    if (!this.#watches.has(tracker.tool) && !this.#stopped) this.#watch(tracker.tool);
    return entry;
  }

  async #locate({ tool, name, namespaces }: Tracker): Promise<string[] | undefined> {
    const watch = this.#watches.get(tool);
    if (namespaces.length > 0 || watch === undefined) return undefined;
    await watch.synced().catch(() => undefined);
    return watch.error ? undefined : this.#namespaces.get(placeOf(tool, undefined, name));
  }

  #watch(tool: Tool): void {
    const { resource, labelSelector, trackerName } = DEPLOYERS[tool].storage;
    // A delete event has no labels, and Helm keeps the name in one.
    const names = new Map<string, string>();
    const changed = (stored: ObjectName): void => {
      const name = names.get(nameKey(stored));
      const places = [placeOf(tool, stored.namespace, name), placeOf(tool, undefined, name)];
      for (const entry of places.flatMap((place) => this.#byPlace.get(place))) void entry.refresh();
    };
    const watch = new Informer(this.#client, resource, {
      labelSelector,
      metadataOnly: true,
      onUpsert: (stored) => {
        names.set(nameKey(stored.metadata), trackerName(stored));
        this.#namespaces.add(placeOf(tool, undefined, stored.metadata.name), stored.metadata.namespace ?? '');
        changed(stored.metadata);
      },
      onDelete: (stored) => {
        this.#namespaces.delete(placeOf(tool, undefined, stored.name), stored.namespace ?? '');
        changed(stored);
        names.delete(nameKey(stored));
      },
    });
    this.#watches.set(tool, watch);
    watch.start();
    this.#timer ??= setInterval(() => void this.#poll(), POLL_MS).unref();
  }

  async #readUnwatched(): Promise<void> {
    // What is absent or forbidden appears with the first list that succeeds, and would cost a request each.
    const due = [...this.#entries.values()].filter(
      ({ tracker, inventory }) =>
        inventory?.type === 'unknown' ||
        (inventory?.type === 'listed' &&
          (inventory.unwatched || this.#watches.get(tracker.tool)?.error !== undefined)),
    );
    await inParallel(due, (entry) => entry.refresh(), 2);
  }
}

function placeOf(tool: Tool, namespace = '', name = ''): string {
  return `${tool} ${namespace}/${name}`;
}

function placesOf({ tool, name, namespaces }: Tracker): string[] {
  return (namespaces.length > 0 ? namespaces : [undefined]).map((namespace) =>
    placeOf(tool, namespace, name),
  );
}
