import PQueue from 'p-queue';
import type { AppMigration } from '../api/app-migration.ts';
import type { Migration } from '../api/migration.ts';
import { messageOf, UserError } from '../data/errors.ts';
import { equal } from '../data/json.ts';
import type { SharedContext, AppController } from '../app/controller.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Result } from '../kube/queue.ts';
import { WorkQueue } from '../kube/queue.ts';
import type { Store } from '../kube/store.ts';
import { waitFor } from '../kube/wait.ts';
import { watchCluster } from './cluster-watch.ts';
import type { ReconcilerContext } from './reconciler.ts';
import { MigrationReconciler } from './reconciler.ts';
import type { RemoteOptions } from './target-cluster.ts';

export type MigrationControllerOptions = {
  client: KubeClient;
  shared: SharedContext;
  migrations: Store<Migration>;
  controllerNamespace: string;
  controllerLease: ReconcilerContext['controllerLease'];
  remote?: RemoteOptions;
};

/** Many apps change at once, and the Migration's status need not follow each. */
const SETTLE_MS = 250;
/** The counts of a large Migration change all the time, and writing them takes from the apps' share of the rate limit. */
const COUNTS_SETTLE_MS = { perApp: 2, most: 2000 };

/** Gives each Migration a reconciler, and tells it when the cluster changes. */
export class MigrationController {
  readonly #context: ReconcilerContext;
  readonly #reconcilers = new Map<string, MigrationReconciler>();
  /** Of each Migration, as last seen. Its generation stands for the spec. */
  readonly #metadata = new Map<string, Migration['metadata']>();
  readonly #queue: WorkQueue;
  readonly #stops: (() => void)[] = [];

  /** The stores must be synced. */
  constructor(options: MigrationControllerOptions) {
    const { client, shared, migrations } = options;
    const claims = new PQueue({ concurrency: 1 });
    this.#context = {
      ...options,
      exclusively: (task) => claims.add(task),
      requeue: (name) => this.#requeue(name),
    };
    this.#queue = new WorkQueue({
      concurrency: 8,
      run: (name) => this.#reconcile(name),
      onError: (migration, error) =>
        shared.log.warn({ migration, error: messageOf(error) }, 'reconcile failed; retrying'),
    });
    this.#stops.push(
      shared.appMigrations.subscribe((change) => {
        for (const [name, reconciler] of this.#reconcilers)
          if (reconciler.apps.apply(change)) this.#recount(name, reconciler.apps.size);
      }),
      migrations.subscribe(({ name, object, own }) => {
        // Its kinds are free for a Migration that waits for them.
        if (object === undefined) this.#invalidateAll();
        // The reply to a write of the status may be the first to show somebody's edit.
        if (this.#noteEdit(name.name, object)) this.#queue.add(name.name);
        // The watch may show that write before its reply does, and each would then cause the next.
        else if (!own) this.#requeue(name.name);
      }),
    );
    this.#stops.push(
      watchCluster(client, {
        onCrd: () => this.#invalidateAll(),
        onFence: (name) => this.#suspectFence(name),
      }),
    );
    for (const { metadata } of migrations.values()) this.#queue.add(metadata.name);
  }

  /** An app's objects in full, read afresh. Throws when they are unknown. */
  async inspect({ spec }: AppMigration): ReturnType<AppController['inspect']> {
    // Without this wait, a restart would make every soaking app's gates fail as "unknown".
    await waitFor(() => !this.#isStarting(spec.migration), { signal: this.#context.client.closed });
    const appController = this.#reconcilers.get(spec.migration)?.appController;
    if (appController === undefined) throw new UserError(`Migration ${spec.migration} is not running`);
    return appController.inspect(spec.app);
  }

  /** Lets the handovers in flight finish, and starts no other work. */
  async stop(): Promise<void> {
    for (const stop of this.#stops) stop();
    await this.#queue.stop();
    await Promise.all([...this.#reconcilers.values()].map((reconciler) => reconciler.close()));
  }

  #isStarting(name: string): boolean {
    if (this.#context.migrations.get({ name }) === undefined) return false;
    const reconciler = this.#reconcilers.get(name);
    return reconciler?.hasTried !== true || reconciler.appController?.isStarted === false;
  }

  /** Whether more than the status has changed. */
  #noteEdit(name: string, migration: Migration | undefined): boolean {
    const before = this.#metadata.get(name);
    if (migration === undefined) this.#metadata.delete(name);
    else this.#metadata.set(name, { ...migration.metadata, resourceVersion: undefined });
    return migration === undefined || !equal(before, this.#metadata.get(name));
  }

  #requeue(name: string): void {
    if (this.#reconcilers.has(name)) this.#queue.addAfter(name, SETTLE_MS);
  }

  #recount(name: string, apps: number): void {
    const { perApp, most } = COUNTS_SETTLE_MS;
    this.#queue.addAfter(name, Math.min(SETTLE_MS + perApp * apps, most));
  }

  #invalidateAll(): void {
    for (const [name, reconciler] of this.#reconcilers) {
      reconciler.invalidate();
      this.#requeue(name);
    }
  }

  #suspectFence(name: string): void {
    this.#reconcilers.get(name)?.suspectFence();
    this.#requeue(name);
  }

  async #reconcile(name: string): Promise<Result> {
    const migration = this.#context.migrations.get({ name });
    const reconciler = this.#reconcilers.get(name) ?? new MigrationReconciler(name, this.#context);
    this.#reconcilers.set(name, reconciler);
    if (migration !== undefined)
      return reconciler.reconcile(migration).finally(() => (reconciler.hasTried = true));
    this.#reconcilers.delete(name);
    await reconciler.close();
    return { type: 'done' };
  }
}
