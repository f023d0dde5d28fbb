import type { Migration, MigrationStatus } from '../api/migration.ts';
import { isRetired, MIGRATION_FINALIZER, MIGRATIONS } from '../api/migration.ts';
import { findCondition } from '../api/conditions.ts';
import { isTerminating } from '../api/object.ts';
import { messageOf } from '../data/errors.ts';
import { equal } from '../data/json.ts';
import { liftFence } from '../fence/fence.ts';
import type { Engine } from '../handover/runner.ts';
import { Runner } from '../handover/runner.ts';
import type { Setup } from '../handover/setup.ts';
import type { Mode } from '../handover/snapshot.ts';
import type { KubeClient } from '../kube/client.ts';
import { recordEvent } from '../kube/events.ts';
import type { Result } from '../kube/queue.ts';
import type { Store } from '../kube/store.ts';
import type { Fences } from './fences.ts';
import { raiseFences } from './fences.ts';
import type { Resolution } from './resolve.ts';
import { isSameSetup, resolveMigration, watchesTheSame } from './resolve.ts';
import { asStall, Stall } from './stall.ts';
import type { MigrationState } from './status.ts';
import { acceptance, causesOf, progress } from './status.ts';
import type { Tally } from './tally.ts';
import type { RemoteOptions } from './target-cluster.ts';
import { TargetCluster } from './target-cluster.ts';

export type KeeperContext = {
  client: KubeClient;
  engine: Engine;
  migrations: Store<Migration>;
  tally: Tally;
  controllerNamespace: string;
  remote?: RemoteOptions;
  /** Runs `task` while no other Migration is claiming kinds. */
  exclusively<T>(task: () => Promise<T>): Promise<T>;
  /** Asks for a reconcile soon. */
  nudge(name: string): void;
};

/** RBAC and aggregated APIs cannot be watched from here, so a stalled Migration looks again this often. */
const RECHECK_MS = 5000;
const RESTART_MS = 1000;

/** Adds or removes shadowshift's finalizer. */
export function setFinalizer(client: KubeClient, migration: Migration, present: boolean): Promise<Migration> {
  const { resourceVersion, finalizers: current = [] } = migration.metadata;
  if (current.includes(MIGRATION_FINALIZER) === present) return Promise.resolve(migration);
  const finalizers = present
    ? [...current, MIGRATION_FINALIZER]
    : current.filter((each) => each !== MIGRATION_FINALIZER);
  return client.patch<Migration>(MIGRATIONS, migration.metadata, {
    metadata: { resourceVersion, finalizers },
  });
}

/** Keeps one Migration going: its resolved spec, its fence, the runner of its apps, and its status. */
export class Keeper {
  runner: Runner | undefined;
  /** Whether a reconcile has ended, so that a missing runner is no longer just a matter of time. */
  hasTried = false;
  readonly #context: KeeperContext;
  readonly #cluster: TargetCluster;
  #resolution: Resolution = {};
  /** The Migration's UID and generation when it was resolved. Unset when the cluster has changed since. */
  #resolvedFor: string | undefined;
  #resolvedAt = 0;
  #fences: Fences | undefined;
  #fenceIntact = false;
  #fenceLive = false;
  #startFailure: string | undefined;
  #startAfter = 0;

  constructor(name: string, context: KeeperContext) {
    this.#context = context;
    this.#cluster = new TargetCluster(context.client, context.remote, {
      onCrd: () => {
        this.invalidate();
        context.nudge(name);
      },
      onFence: (migration) => {
        if (migration === name) this.suspectFence();
        context.nudge(name);
      },
    });
  }

  /** A CRD or another Migration has changed. */
  invalidate(): void {
    this.#resolvedFor = undefined;
  }

  /** One of the fence's objects has been edited or deleted. */
  suspectFence(): void {
    this.#fenceIntact = false;
  }

  async close(): Promise<void> {
    await this.#stopRunner();
    await this.#cluster.close();
  }

  async #stopRunner(): Promise<void> {
    const { runner } = this;
    this.runner = undefined;
    await runner?.stop();
  }

  async reconcile(stored: Migration): Promise<Result> {
    const neverRan = isTerminating(stored) && stored.status?.accepted === undefined;
    if (isRetired(stored) || neverRan) return this.#standDown(stored);
    let migration = stored;
    try {
      migration = await this.#resolve(stored);
      const { setup, stall } = this.#resolution;
      if (setup === undefined) await this.#stopRunner();
      else await this.#run(setup, isTerminating(migration) ? 'withdraw' : stall ? 'hold' : 'run');
    } catch (error) {
      // The runner goes on, so that a handover in flight can still be settled.
      this.#resolution = { ...this.#resolution, stall: asStall(error, this.#cluster.clients) };
    }
    if (isTerminating(migration) && this.runner?.isSettled && !this.runner.cache.holdsTraces)
      return this.#standDown(migration);
    const state = this.#state(migration.metadata.name);
    await this.#report(migration, progress(migration, state, Date.now()));
    if (this.#startFailure !== undefined) return { type: 'wait', ms: RESTART_MS };
    return state.stall ? { type: 'wait', ms: RECHECK_MS } : { type: 'done' };
  }

  async #standDown(migration: Migration): Promise<Result> {
    const { client, migrations, tally } = this.#context;
    const { name } = migration.metadata;
    await this.#stopRunner();
    this.invalidate();
    this.#resolution = {};
    if (migration.metadata.finalizers?.includes(MIGRATION_FINALIZER)) {
      const clients = migration.status?.accepted
        ? await this.#cluster.connect(migration)
        : this.#cluster.clients;
      for (const each of new Set(Object.values(clients))) await liftFence(each, name);
    }
    await this.#cluster.close();
    const state = { counts: tally.counts(name), cutOver: [], fenceLive: false };
    const reported = isTerminating(migration)
      ? migration
      : await this.#report(migration, progress(migration, state, Date.now()));
    const released = await setFinalizer(client, reported, false);
    if (!isTerminating(released)) migrations.remember(released);
    return { type: 'done' };
  }

  async #resolve(stored: Migration): Promise<Migration> {
    const { client, controllerNamespace, migrations } = this.#context;
    const version = `${stored.metadata.uid} ${stored.metadata.generation}`;
    const isDue =
      this.#state(stored.metadata.name).stall !== undefined && Date.now() >= this.#resolvedAt + RECHECK_MS;
    const isLoose =
      this.#resolution.setup &&
      !isTerminating(stored) &&
      !stored.metadata.finalizers?.includes(MIGRATION_FINALIZER);
    if (this.#resolvedFor === version && !isDue && !isLoose) return stored;
    this.#resolvedFor = version;
    try {
      this.#resolvedAt = Date.now();
      const clients = await this.#cluster.connect(stored, async () => {
        this.#fenceIntact = false;
        await this.#stopRunner();
      });
      return await this.#context.exclusively(async () => {
        const { setup, stall } = await resolveMigration(
          clients,
          { ...stored, status: { ...stored.status, targetClusterId: this.#cluster.id } },
          controllerNamespace,
        );
        const known = this.#resolution.setup;
        const unchanged = setup !== undefined && known !== undefined && isSameSetup(setup, known);
        let migration = stored;
        if (setup !== undefined) {
          if (!isTerminating(stored)) migration = await setFinalizer(client, stored, true);
          migrations.remember(migration);
          migration = await this.#report(migration, {
            ...acceptance(setup),
            targetClusterId: this.#cluster.id,
          });
        }
        this.#fenceIntact &&= unchanged;
        this.#resolution = { setup: unchanged ? known : setup, stall };
        return migration;
      });
    } catch (error) {
      if (!(error instanceof Stall)) this.invalidate();
      throw error;
    } finally {
      void this.#rediscoverChildren();
    }
  }

  async #rediscoverChildren(): Promise<void> {
    const { runner } = this;
    await runner?.cache.children.discover().catch(() => undefined);
    runner?.retryTroubled();
  }

  async #run(setup: Setup, mode: Mode): Promise<void> {
    if (this.runner !== undefined && !watchesTheSame(this.runner.setup, setup)) await this.#stopRunner();
    if (!this.#fenceIntact || !this.#fenceLive || this.runner?.fenceLive === false) {
      // Once the wait for a new policy has been in vain, later looks need not wait again.
      const wasInVain = this.#fenceIntact && !this.#fenceLive;
      this.#fenceIntact = true;
      try {
        this.#fences = await raiseFences(this.#cluster.clients, setup);
        this.#fenceLive = await (wasInVain ? this.#fences.isLive() : this.#fences.proved());
      } catch (error) {
        this.#fenceLive = this.#fenceIntact = false;
        throw error;
      } finally {
        if (this.runner !== undefined) this.runner.fenceLive = this.#fenceLive;
      }
      this.runner?.retryTroubled();
    }
    if (this.runner !== undefined) this.runner.update(setup, mode);
    else if ((this.#fenceLive || mode === 'withdraw') && Date.now() >= this.#startAfter)
      this.#start(setup, mode);
  }

  #start(setup: Setup, mode: Mode): void {
    const onChange = (): void => this.#context.nudge(setup.name);
    const probeFence = async (): Promise<boolean> => (await this.#fences?.isLive()) ?? false;
    const runner = new Runner(this.#context.engine, {
      clients: this.#cluster.clients,
      setup,
      mode,
      probeFence,
      onChange,
    });
    runner.fenceLive = this.#fenceLive;
    this.runner = runner;
    // Listing a large cluster takes a while, and the Migration's status should say so meanwhile.
    runner.start().then(
      () => (this.#startFailure = undefined),
      async (error: unknown) => {
        if (this.runner !== runner) return;
        this.#startFailure = messageOf(error);
        this.#startAfter = Date.now() + RESTART_MS;
        await this.#stopRunner();
        onChange();
      },
    );
  }

  #state(name: string): MigrationState {
    const { tally } = this.#context;
    const { runner } = this;
    const { setup, stall } = this.#resolution;
    const caughtUp = runner?.caughtUp ?? false;
    const cache = caughtUp ? runner?.cache : undefined;
    const causes = causesOf({
      stall,
      fenceMissing: setup !== undefined && !this.#fenceLive,
      childrenUnknown: cache?.children.problem,
      unreadable: this.#startFailure ?? cache?.problem,
      unreported: runner?.unreported,
      caughtUp,
    });
    return {
      counts: tally.counts(name),
      cutOver: tally.cutOver(name),
      fenceLive: this.#fenceLive,
      ...causes,
    };
  }

  async #report(migration: Migration, status: MigrationStatus): Promise<Migration> {
    const { client, migrations, engine } = this.#context;
    if (equal({ ...migration.status, ...status }, migration.status)) return migration;
    const patch = { metadata: { uid: migration.metadata.uid }, status };
    const stored = await client.patch<Migration>(MIGRATIONS, migration.metadata, patch, {
      subresource: 'status',
      urgent: true,
    });
    migrations.remember(stored);
    const [was, is] = [migration, stored].map((each) => findCondition(each.status?.conditions, 'Ready'));
    if (is !== undefined && is.reason !== was?.reason) {
      const isStalled = findCondition(stored.status?.conditions, 'Stalled')?.status === 'True';
      engine.log[isStalled ? 'warn' : 'info'](
        { migration: migration.metadata.name, reason: is.reason },
        is.message,
      );
      void recordEvent(client, stored, {
        type: isStalled ? 'Warning' : 'Normal',
        reason: is.reason,
        message: is.message,
      });
    }
    return stored;
  }
}
