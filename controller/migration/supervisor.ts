import PQueue from 'p-queue';
import type { AppMigration } from '../api/app-migration.ts';
import type { Migration } from '../api/migration.ts';
import { messageOf, UserError } from '../data/errors.ts';
import type { Engine, Runner } from '../handover/runner.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Result } from '../kube/queue.ts';
import { WorkQueue } from '../kube/queue.ts';
import type { Store } from '../kube/store.ts';
import { waitFor } from '../kube/wait.ts';
import { watchCluster } from './cluster-watch.ts';
import type { KeeperContext } from './keeper.ts';
import { Keeper } from './keeper.ts';
import { Tally } from './tally.ts';
import type { RemoteOptions } from './target-cluster.ts';

export type SupervisorOptions = {
  client: KubeClient;
  engine: Engine;
  migrations: Store<Migration>;
  controllerNamespace: string;
  remote?: RemoteOptions;
};

/** Many apps change at once, and the Migration's status need not follow each. */
const SETTLE_MS = 250;

/** The Migration reconciler: gives each Migration a Keeper, and tells it when the cluster changes. */
export class Supervisor {
  readonly #context: KeeperContext;
  readonly #keepers = new Map<string, Keeper>();
  readonly #queue: WorkQueue;
  readonly #nudges = new Map<string, NodeJS.Timeout>();
  readonly #stops: (() => void)[] = [];

  /** The stores must be synced. */
  constructor(options: SupervisorOptions) {
    const { client, engine, migrations } = options;
    const claims = new PQueue({ concurrency: 1 });
    const tally = new Tally(options.controllerNamespace);
    this.#context = {
      ...options,
      tally,
      exclusively: (task) => claims.add(task),
      nudge: (name) => this.#nudge(name),
    };
    this.#queue = new WorkQueue({
      concurrency: 8,
      run: (name) => this.#reconcile(name),
      onError: (migration, error) =>
        engine.log.warn({ migration, error: messageOf(error) }, 'reconcile failed; retrying'),
    });
    for (const record of engine.records.values()) tally.update(record.metadata, record);
    this.#stops.push(
      engine.records.subscribe(({ name, object }) => this.#nudge(tally.update(name, object))),
      migrations.subscribe(({ name, object, own }) => {
        // Its kinds are free for a Migration that waits for them.
        if (object === undefined) this.#invalidateAll();
        if (!own) this.#queue.add(name.name);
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
  async inspect({ spec }: AppMigration): ReturnType<Runner['inspect']> {
    // Without this wait, a restart would make every soaking app's gates fail as "unknown".
    await waitFor(() => !this.#isStarting(spec.migration), { signal: this.#context.client.closed });
    const runner = this.#keepers.get(spec.migration)?.runner;
    if (runner === undefined) throw new UserError(`Migration ${spec.migration} is not running`);
    return runner.inspect(spec.app);
  }

  /** Lets the handovers in flight finish, and starts no other work. */
  async stop(): Promise<void> {
    for (const stop of this.#stops) stop();
    await this.#queue.stop();
    await Promise.all([...this.#keepers.values()].map((keeper) => keeper.close()));
    for (const timer of this.#nudges.values()) clearTimeout(timer);
  }

  #isStarting(name: string): boolean {
    if (this.#context.migrations.get({ name }) === undefined) return false;
    const keeper = this.#keepers.get(name);
    return keeper?.hasTried !== true || keeper.runner?.isStarted === false;
  }

  #nudge(name: string | undefined): void {
    if (name === undefined || this.#nudges.has(name) || !this.#keepers.has(name)) return;
    const timer = setTimeout(() => {
      this.#nudges.delete(name);
      this.#queue.add(name);
    }, SETTLE_MS);
    this.#nudges.set(name, timer.unref());
  }

  #invalidateAll(): void {
    for (const [name, keeper] of this.#keepers) {
      keeper.invalidate();
      this.#nudge(name);
    }
  }

  #suspectFence(name: string): void {
    this.#keepers.get(name)?.suspectFence();
    this.#nudge(name);
  }

  async #reconcile(name: string): Promise<Result> {
    const migration = this.#context.migrations.get({ name });
    const keeper = this.#keepers.get(name) ?? new Keeper(name, this.#context);
    this.#keepers.set(name, keeper);
    if (migration !== undefined) return keeper.reconcile(migration).finally(() => (keeper.hasTried = true));
    this.#keepers.delete(name);
    await keeper.close();
    return { type: 'done' };
  }
}
