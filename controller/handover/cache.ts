import type { AppMigration, Side } from '../api/app-migration.ts';
import { appMigrationName, isGenuine, namespaceOfApp } from '../api/app-migration.ts';
import { readMark } from '../api/marks.ts';
import type { KubeObject, ObjectName } from '../api/object.ts';
import { groupKind, isTerminating, objectKey, parseObjectKey } from '../api/object.ts';
import { matchesSelector } from '../api/selector.ts';
import { AppIndex } from '../apps/app-index.ts';
import { sourceEntry } from '../apps/entry.ts';
import { MultiMap } from '../data/multimap.ts';
import type { KubeClient } from '../kube/client.ts';
import { Store } from '../kube/store.ts';
import { Offspring } from './offspring.ts';
import { ownersOf } from './owners.ts';
import type { Kind, Setup } from './setup.ts';

export type Cause = 'source' | 'record' | 'other';
export type CacheOptions = {
  clients: Record<Side, KubeClient>;
  records: Store<AppMigration>;
  /** Metadata only. */
  namespaces: Store;
  onChange(app: string, cause: Cause): void;
  onHealth: () => void;
};

/** One Migration's objects as the watches show them, indexed by app. */
export class MigrationCache {
  readonly children: Offspring;
  readonly #options: CacheOptions;
  readonly #stores = new Map<string, Store>();
  readonly #unsubscribe: (() => void)[] = [];
  readonly #selected = new Set<string>();
  readonly #sources = new AppIndex((namespace) => this.#selected.has(namespace));
  readonly #appOfTarget = new Map<string, string>();
  readonly #marked = new MultiMap<string, string>();
  readonly #unsourced = new MultiMap<string, string>();
  /** By the record's namespace and name: a deleted record no longer says which app it was for. */
  readonly #appOfRecord = new Map<string, string>();
  #setup: Setup;
  /** The app whose own write is being taken in, and which need not be told of it. */
  #writer: string | undefined;

  constructor(setup: Setup, options: CacheOptions) {
    this.#setup = setup;
    this.#options = options;
    this.children = new Offspring(options.clients, setup, (child) => this.#onChild(child), options.onHealth);
  }

  async start(): Promise<void> {
    const { clients, records, namespaces, onHealth } = this.#options;
    this.#readSelection();
    for (const record of records.values()) this.#onRecord(record.metadata, record);
    this.#unsubscribe.push(
      records.subscribe(({ name, object }) => this.#onRecord(name, object)),
      namespaces.subscribe(({ name, object }) => this.#onNamespace(name.name, object)),
    );
    for (const { side, resource } of this.#setup.kinds) {
      const store = new Store(clients[side], resource, { onHealth, compress: true });
      this.#stores.set(`${side} ${groupKind(resource)}`, store);
      store.subscribe(({ name, object }) =>
        this.#onObject(side, objectKey({ ...resource, metadata: name }), object),
      );
      store.start();
    }
    await Promise.all([
      ...[...this.#stores.values()].map((store) => store.synced()),
      this.children.discover(),
    ]);
  }

  stop(): void {
    for (const unsubscribe of this.#unsubscribe) unsubscribe();
    for (const store of this.#stores.values()) store.stop();
    this.children.stop();
  }

  /** Why the cache may be behind. */
  get problem(): string | undefined {
    return [...this.#stores.values()].find((store) => store.error)?.error?.message;
  }

  /** For new rules over the same kinds. */
  reindex(setup: Setup): void {
    this.#setup = setup;
    this.#readSelection();
    for (const kind of setup.kinds.filter(({ side }) => side === 'Source')) {
      for (const object of this.#storeOf(kind.side, groupKind(kind.resource))?.values() ?? []) {
        this.#onObject('Source', objectKey(object), object);
      }
    }
  }

  /** Every app that has an object or a record. */
  apps(): string[] {
    return [...new Set([...this.#sources.apps(), ...this.#marked.keys(), ...this.#appOfRecord.values()])];
  }

  /** Whether any record or marked target is left. */
  get holdsTraces(): boolean {
    return this.#marked.size > 0 || this.#appOfRecord.size > 0;
  }

  keysOf(side: Side, app: string): string[] {
    return side === 'Source' ? this.#sources.sourcesOf(app) : this.#marked.get(app);
  }

  unsourcedOf(app: string): string[] {
    return this.#unsourced.get(app);
  }

  get(side: Side, key: string): KubeObject | undefined {
    const name = parseObjectKey(key);
    return this.#storeOf(side, name.groupKind)?.get(name);
  }

  /** Where an app's record may be. The first that exists counts. */
  recordNames(app: string): ObjectName[] {
    const name = appMigrationName(this.#setup.name, app);
    const namespaces = new Set([this.#setup.controllerNamespace, namespaceOfApp(app)]);
    return [...namespaces].map((namespace) => ({ name, namespace }));
  }

  recordsOf(app: string): AppMigration[] {
    return this.recordNames(app).flatMap((name) => this.#options.records.get(name) ?? []);
  }

  hasNamespace(name: string): boolean {
    return this.#options.namespaces.get({ name }) !== undefined;
  }

  isTerminating(namespace: string): boolean {
    const found = this.#options.namespaces.get({ name: namespace });
    return found !== undefined && isTerminating(found);
  }

  /** Runs `change`, which tells the caches what `app`'s pass has just read or written. */
  #as(app: string, change: () => void): void {
    this.#writer = app;
    try {
      change();
    } finally {
      this.#writer = undefined;
    }
  }

  remember(app: string, { side, resource }: Kind, object: KubeObject): void {
    this.#as(app, () => this.#storeOf(side, groupKind(resource))?.remember(object));
  }

  forget(app: string, { side, resource }: Kind, { metadata }: KubeObject): void {
    this.#as(app, () => this.#storeOf(side, groupKind(resource))?.forget(metadata));
  }

  rememberRecord(app: string, record: AppMigration): void {
    this.#as(app, () => this.#options.records.remember(record));
  }

  forgetRecord(app: string, { metadata }: AppMigration): void {
    this.#as(app, () => this.#options.records.forget(metadata));
  }

  rememberChild(app: string, child: KubeObject): void {
    const index = this.children.of.Source;
    if (index.has(child)) this.#as(app, () => index.consider(child));
  }

  #storeOf(side: Side, kind: string): Store | undefined {
    return this.#stores.get(`${side} ${kind}`);
  }

  #changed(apps: readonly (string | undefined)[], cause: Cause = 'other'): void {
    for (const app of apps) if (app !== undefined && app !== this.#writer) this.#options.onChange(app, cause);
  }

  #readSelection(): void {
    for (const namespace of this.#options.namespaces.values())
      this.#onNamespace(namespace.metadata.name, namespace);
  }

  #onNamespace(name: string, namespace: KubeObject | undefined): void {
    const selected =
      namespace !== undefined &&
      matchesSelector(this.#setup.spec.apps.namespaceSelector, namespace.metadata.labels);
    if (selected !== this.#selected.has(name)) {
      this.#selected[selected ? 'add' : 'delete'](name);
      this.#changed(this.#sources.reselect(name));
    }
    if (namespace === undefined || isTerminating(namespace))
      this.#changed(this.apps().filter((app) => namespaceOfApp(app) === name));
  }

  #onRecord({ name, namespace }: ObjectName, record: AppMigration | undefined): void {
    const key = `${namespace}/${name}`;
    const app = this.#appOfRecord.get(key);
    const isOurs =
      record?.spec.migration === this.#setup.name && isGenuine(record, this.#setup.controllerNamespace);
    if (isOurs) this.#appOfRecord.set(key, record.spec.app);
    else this.#appOfRecord.delete(key);
    this.#changed([isOurs ? record.spec.app : app], 'record');
  }

  #onObject(side: Side, key: string, object: KubeObject | undefined): void {
    if (side === 'Source')
      return this.#changed(this.#sources.update(key, object && sourceEntry(object, this.#setup)), 'source');
    const before = this.#appOfTarget.get(key);
    if (before !== undefined) {
      this.#marked.delete(before, key);
      this.#unsourced.delete(before, key);
      this.#appOfTarget.delete(key);
    }
    const mark = object && readMark(object);
    const isMarked = mark?.migration === this.#setup.uid;
    const app = isMarked ? mark.app : object && this.#setup.grouping(object).app;
    if (app !== undefined) {
      this.#appOfTarget.set(key, app);
      (isMarked ? this.#marked : this.#unsourced).add(app, key);
    }
    // An object of the new API that has no source can be a child like any other.
    if (object !== undefined && !isMarked) this.children.of.Target.consider(object);
    else this.children.of.Target.forget(key);
    this.#changed([...new Set([before, app])]);
  }

  #onChild(child: KubeObject): void {
    const apps = ownersOf(child).map((owner) => {
      const keys = [child.metadata.namespace, undefined].map((namespace) =>
        objectKey({ ...owner, metadata: { name: owner.name, namespace } }),
      );
      return this.#sources.appOfUid(owner.uid) ?? keys.map((key) => this.#appOfTarget.get(key)).find(Boolean);
    });
    this.#changed(apps);
  }
}
