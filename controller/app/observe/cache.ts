import type { AppMigration, Side } from '../../api/app-migration.ts';
import { appMigrationName, isGenuine, namespaceOfApp } from '../../api/app-migration.ts';
import { readMark } from '../../api/marks.ts';
import type { KubeObject, ManagedFieldsEntry, ObjectName } from '../../api/object.ts';
import { groupKind, isTerminating, objectKey, parseObjectKey } from '../../api/object.ts';
import { matchesSelector } from '../../api/selector.ts';
import { AppIndex } from '../../grouping/app-index.ts';
import { sourceEntry } from '../../grouping/entry.ts';
import { MultiMap } from '../../data/multimap.ts';
import { toolWrites } from '../../deployers/deployer.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Store } from '../../kube/store.ts';
import type { Search } from './child-listing.ts';
import { ChildIndexes } from './children.ts';
import { Echoes } from './echoes.ts';
import { Obstacles } from './obstacles.ts';
import { TrackerWatch } from './trackers.ts';
import { WebhookWatch } from './webhooks.ts';
import { ownersOf } from '../model/owners.ts';
import type { Kind, Setup } from '../model/setup.ts';
import type { Completion, Dependent } from '../model/shared.ts';
import { completionOf, mayUseSharedOriginals } from '../model/shared.ts';

export type Trigger = 'source' | 'request' | 'scan' | 'other';
export type CacheOptions = {
  clients: Record<Side, KubeClient>;
  appMigrations: Store<AppMigration>;
  /** Metadata only. */
  namespaces: Store;
  /** `seenAt` is when the watch showed the change, if the app is only told later. */
  onChange(app: string, trigger: Trigger, seenAt?: number): void;
  onHealth: () => void;
  /** Whether apps are being worked on, which may soon want to share a scan. */
  isBusy: () => boolean;
  /** Takes part in each scan of the sources' cluster. */
  search: Search;
  /** Leaves out the objects of all other namespaces. */
  namespace?: string;
};

/** A merge asks who owns each field. Of an object that takes part in none, it is enough to know which tools wrote it. */
function managedFieldsToKeep(object: KubeObject): ManagedFieldsEntry[] {
  const mark = readMark(object);
  const isMerged = mark === undefined ? object.metadata.ownerReferences : (mark.base ?? mark.targets);
  if (isMerged !== undefined) return object.metadata.managedFields ?? [];
  return toolWrites(object).map(({ manager, time }) => ({ manager, time }));
}

/** One Migration's objects as the watches show them, indexed by app. */
export class MigrationCache {
  readonly children: ChildIndexes;
  readonly webhooks: WebhookWatch;
  readonly trackers: TrackerWatch;
  readonly obstacles: Obstacles;
  readonly echoes = new Echoes();
  readonly #options: CacheOptions;
  readonly #stores = new Map<string, Store>();
  readonly #unsubscribe: (() => void)[] = [];
  readonly #selected = new Set<string>();
  readonly #sources = new AppIndex((namespace) => this.#selected.has(namespace));
  readonly #appOfTarget = new Map<string, string>();
  readonly #marked = new MultiMap<string, string>();
  readonly #unsourced = new MultiMap<string, string>();
  /** The targets whose marks a source keeps, by that source's key and the other way round. */
  readonly #keptMarks = new Map<string, string[]>();
  readonly #appOfKeptMark = new Map<string, string>();
  /** By namespace and name: a deleted AppMigration no longer says which app it was for. */
  readonly #appOfAppMigration = new Map<string, string>();
  readonly #completions = new Map<string, Completion>();
  #setup: Setup;
  /** The app whose own write is being taken in, and which need not be told of it. */
  #writer: string | undefined;

  constructor(setup: Setup, options: CacheOptions) {
    this.#setup = setup;
    this.#options = options;
    this.trackers = new TrackerWatch(options.clients, setup, (app) => options.onChange(app, 'other'));
    this.obstacles = new Obstacles(options.clients.Source, setup, this.#sources, (apps) =>
      this.#changed(apps),
    );
    this.webhooks = new WebhookWatch(options.clients);
    this.children = new ChildIndexes(options.clients, setup, {
      ...options,
      onChild: (child) => this.#onChild(child),
      wake: (app) => options.onChange(app, 'scan'),
    });
  }

  async start(): Promise<void> {
    const { clients, appMigrations, namespaces, onHealth } = this.#options;
    this.#readSelection();
    for (const appMigration of appMigrations.values())
      this.#onAppMigration(appMigration.metadata, appMigration);
    this.#unsubscribe.push(
      appMigrations.subscribe(({ name, object }) => this.#onAppMigration(name, object)),
      namespaces.subscribe(({ name, object }) => this.#onNamespace(name.name, object)),
    );
    for (const { side, resource } of this.#setup.kinds) {
      const namespace = resource.namespaced ? this.#options.namespace : undefined;
      const store = new Store(clients[side], resource, {
        namespace,
        onHealth,
        compress: true,
        managedFields: managedFieldsToKeep,
      });
      this.#stores.set(`${side} ${groupKind(resource)}`, store);
      store.subscribe(({ name, object }) =>
        this.#onObject(side, objectKey({ ...resource, metadata: name }), object),
      );
      store.start();
    }
    await Promise.all([
      ...[...this.#stores.values()].map((store) => store.synced()),
      this.children.discover(),
      this.webhooks.start(this.#setup, () => this.#changed(this.apps())),
    ]);
  }

  stop(): void {
    for (const unsubscribe of this.#unsubscribe) unsubscribe();
    for (const store of this.#stores.values()) store.stop();
    this.children.stop();
    this.webhooks.stop();
    this.trackers.stop();
    this.obstacles.stop();
  }

  /** Why the cache may be behind. */
  get problem(): string | undefined {
    return [...this.#stores.values()].find((store) => store.error)?.error?.message;
  }

  /** For new rules over the same kinds. */
  reindex(setup: Setup): void {
    this.#setup = setup;
    this.obstacles.reset(setup);
    this.#readSelection();
    for (const kind of setup.kinds.filter(({ side }) => side === 'Source')) {
      for (const object of this.#storeOf(kind.side, groupKind(kind.resource))?.values() ?? []) {
        this.#onObject('Source', objectKey(object), object);
      }
    }
  }

  /** Every app that has an object or an AppMigration. */
  apps(): string[] {
    return [
      ...new Set([...this.#sources.apps(), ...this.#marked.keys(), ...this.#appOfAppMigration.values()]),
    ];
  }

  /** The other apps that may still use the originals of shared kinds. */
  dependentsOf(app: string): Dependent[] {
    return this.apps()
      .filter((other) => other !== app && mayUseSharedOriginals(this.#setup, this.#completions.get(other)))
      .map((appName) => ({ appName, isAskedToComplete: this.#completions.get(appName)?.isAsked ?? false }));
  }

  /** Whether any AppMigration or marked target is left. */
  get hasLeftovers(): boolean {
    return this.#marked.size > 0 || this.#appOfAppMigration.size > 0;
  }

  keysOf(side: Side, app: string): string[] {
    return side === 'Source'
      ? this.#sources.sourcesOf(app)
      : [
          ...new Set([
            ...this.#marked.get(app),
            ...this.#sources.sourcesOf(app).flatMap((key) => this.#keptMarks.get(key) ?? []),
          ]),
        ];
  }

  unsourcedOf(app: string): string[] {
    return this.#unsourced.get(app);
  }

  get(side: Side, key: string): KubeObject | undefined {
    const name = parseObjectKey(key);
    return this.#storeOf(side, name.groupKind)?.get(name);
  }

  objectsOf({ side, resource }: Kind): Iterable<KubeObject> {
    return this.#storeOf(side, groupKind(resource))?.values() ?? [];
  }

  /** Where an app's AppMigration may be. The first that exists counts. */
  appMigrationNames(app: string): ObjectName[] {
    const name = appMigrationName(this.#setup.name, app);
    const namespaces = new Set([this.#setup.controllerNamespace, namespaceOfApp(app)]);
    return [...namespaces].map((namespace) => ({ name, namespace }));
  }

  appMigrationsOf(app: string): AppMigration[] {
    return this.appMigrationNames(app).flatMap((name) => this.#options.appMigrations.get(name) ?? []);
  }

  hasNamespace(name: string): boolean {
    return this.#options.namespaces.get({ name }) !== undefined;
  }

  isTerminating(namespace: string): boolean {
    const found = this.#options.namespaces.get({ name: namespace });
    return found !== undefined && isTerminating(found);
  }

  /** Runs `change`, which tells the caches what `app`'s reconcile has just read or written. */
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

  rememberAppMigration(app: string, appMigration: AppMigration): void {
    this.#as(app, () => this.#options.appMigrations.remember(appMigration));
  }

  forgetAppMigration(app: string, { metadata }: AppMigration): void {
    this.#as(app, () => this.#options.appMigrations.forget(metadata));
  }

  rememberChild(app: string, child: KubeObject): void {
    const index = this.children.of.Source;
    if (index.has(child)) this.#as(app, () => index.consider(child));
  }

  #storeOf(side: Side, kind: string): Store | undefined {
    return this.#stores.get(`${side} ${kind}`);
  }

  /** `cause` is the object that has changed, unless it is gone. */
  #changed(apps: readonly (string | undefined)[], trigger: Trigger = 'other', cause?: KubeObject): void {
    for (const app of apps) {
      if (app === undefined || app === this.#writer) continue;
      if (cause === undefined) this.#options.onChange(app, trigger);
      else this.echoes.wake(app, cause, (seenAt) => this.#options.onChange(app, trigger, seenAt));
    }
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

  #onAppMigration({ name, namespace }: ObjectName, appMigration: AppMigration | undefined): void {
    const key = `${namespace}/${name}`;
    const isOurs =
      appMigration?.spec.migration === this.#setup.name &&
      isGenuine(appMigration, this.#setup.controllerNamespace);
    const app = isOurs ? appMigration.spec.app : this.#appOfAppMigration.get(key);
    if (app === undefined) return;
    if (isOurs) {
      this.#appOfAppMigration.set(key, app);
      this.#completions.set(app, completionOf(appMigration));
    } else {
      this.#appOfAppMigration.delete(key);
      this.#completions.delete(app);
    }
    const handover = isOurs ? appMigration.status?.handover : undefined;
    const isRollingBack = handover?.direction === 'Rollback' && handover.step === 'Committed';
    const regrouped = this.#sources.updateRollback(app, isRollingBack).filter((other) => other !== app);
    this.#changed([app], 'request', appMigration);
    this.#changed(regrouped);
  }

  #onObject(side: Side, key: string, object: KubeObject | undefined): void {
    if (side === 'Source') this.#onSource(key, object);
    else this.#onTarget(key, object);
  }

  #onSource(key: string, object: KubeObject | undefined): void {
    for (const target of this.#keptMarks.get(key) ?? []) this.#appOfKeptMark.delete(target);
    this.#keptMarks.delete(key);
    const mark = object && readMark(object);
    if (mark?.migration === this.#setup.uid && mark.targetMarks !== undefined) {
      const targets = Object.keys(mark.targetMarks);
      this.#keptMarks.set(key, targets);
      for (const target of targets) this.#appOfKeptMark.set(target, mark.app);
    }
    this.#changed(this.#sources.update(key, object && sourceEntry(object, this.#setup)), 'source', object);
    this.obstacles.onSource(key, object);
  }

  #onTarget(key: string, object: KubeObject | undefined): void {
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
    // The mark of an earlier Migration names the app whose original may be waiting for this object.
    this.#changed(
      [...new Set([before, app, mark?.app || undefined, this.#appOfKeptMark.get(key)])],
      'other',
      object,
    );
  }

  #onChild(child: KubeObject): void {
    const metadata = this.children.of.Source.has(child) ? child.metadata : undefined;
    this.#changed(this.#sources.updateChild(objectKey(child), metadata));
    const apps = ownersOf(child).map((owner) => {
      const keys = [child.metadata.namespace, undefined].map((namespace) =>
        objectKey({ ...owner, metadata: { name: owner.name, namespace } }),
      );
      return (
        this.#sources.appOfUid(owner.uid) ??
        keys.map((key) => this.#appOfKeptMark.get(key) ?? this.#appOfTarget.get(key)).find(Boolean)
      );
    });
    this.#changed(apps);
  }
}
