import type { Migration, MigrationStatus } from '../api/migration.ts';
import { isRetired, MIGRATION_FINALIZER, MIGRATIONS } from '../api/migration.ts';
import { findCondition } from '../api/conditions.ts';
import { isTerminating } from '../api/object.ts';
import { firstLegOf, isReturning, RETURNING_REASON } from '../api/retirement.ts';
import { UPGRADE_LABEL } from '../api/upgrade.ts';
import { messageOf } from '../data/errors.ts';
import { liftFence } from '../fence/fence.ts';
import { InactiveSetWriter } from '../fence/inactive-sets.ts';
import type { SharedContext } from '../app/controller.ts';
import { AppController } from '../app/controller.ts';
import type { Setup } from '../app/model/setup.ts';
import type { Mode } from '../app/model/snapshot.ts';
import { AppRows } from '../kube/app-migrations.ts';
import type { KubeClient } from '../kube/client.ts';
import { recordEvent } from '../kube/events.ts';
import type { Result } from '../kube/queue.ts';
import type { Store } from '../kube/store.ts';
import { stallOf } from '../progress/migration.ts';
import { Proof } from '../fence/proof.ts';
import type { Fences } from './fences.ts';
import { raiseFences } from './fences.ts';
import { liftOptOuts } from './lift-opt-outs.ts';
import type { Prepared } from './prepare.ts';
import { isSameSetup, prepareMigration, watchesTheSame } from './prepare.ts';
import { asStall, Stall } from './stall.ts';
import type { MigrationState } from './status.ts';
import { acceptance, causesOf, progress } from './status.ts';
import type { CountedApp } from './app-counts.ts';
import { toCountedApp } from './app-counts.ts';
import type { RemoteOptions } from './target-cluster.ts';
import { eachCluster, TargetCluster } from './target-cluster.ts';
import { setMigrationFinalizer, writeStatus } from './writes.ts';

export type ReconcilerContext = {
  client: KubeClient;
  shared: SharedContext;
  migrations: Store<Migration>;
  controllerNamespace: string;
  controllerLease: MigrationStatus['controllerLease'];
  remote?: RemoteOptions;
  /** Runs `task` while no other Migration is claiming kinds. */
  exclusively<T>(task: () => Promise<T>): Promise<T>;
  /** Asks for a reconcile soon. */
  requeue(name: string): void;
};

/** RBAC and aggregated APIs cannot be watched from here, so a stalled Migration looks again this often. */
const RECHECK_MS = 5000;
const RESTART_MS = 1000;

/** Keeps one Migration going: its compiled spec, its fence, the app controller of its apps, and its status. */
export class MigrationReconciler {
  appController: AppController | undefined;
  /** Whether a reconcile has ended, so that a missing app controller is no longer just a matter of time. */
  hasTried = false;
  readonly apps: AppRows<CountedApp>;
  readonly #context: ReconcilerContext;
  readonly #cluster: TargetCluster;
  #prepared: Prepared = {};
  /** The Migration's UID and generation when it was prepared. Unset when the cluster has changed since. */
  #preparedFor: string | undefined;
  #preparedAt = 0;
  #fences: Fences | undefined;
  #inactiveSets: InactiveSetWriter | undefined;
  #fenceIntact = false;
  #fenceLive = false;
  #proof = new Proof();
  #startFailure: string | undefined;
  #startAfter = 0;

  constructor(name: string, context: ReconcilerContext) {
    this.#context = context;
    const { controllerNamespace, shared } = context;
    this.apps = new AppRows(
      { migration: name, controllerNamespace },
      toCountedApp,
      shared.appMigrations.values(),
    );
    this.#cluster = new TargetCluster(context.client, context.remote, {
      onCrd: () => {
        this.invalidate();
        context.requeue(name);
      },
      onFence: (migration) => {
        if (migration === name) this.suspectFence();
        context.requeue(name);
      },
    });
  }

  /** A CRD or another Migration has changed. */
  invalidate(): void {
    this.#preparedFor = undefined;
  }

  /** One of the fence's objects has been edited or deleted. */
  suspectFence(): void {
    this.#fenceIntact = false;
    this.#proof = new Proof();
  }

  async close(): Promise<void> {
    await this.#stopAppController();
    await this.#cluster.close();
  }

  async #stopAppController(): Promise<void> {
    const { appController } = this;
    this.appController = undefined;
    await appController?.stop();
    await this.#stopInactiveSets();
  }

  async #stopInactiveSets(): Promise<void> {
    const writer = this.#inactiveSets;
    this.#inactiveSets = undefined;
    await writer?.stop();
  }

  async #keepInactiveSets(setup: Setup): Promise<void> {
    const { client, shared } = this.#context;
    if (!setup.kinds.some(({ operator }) => operator.standby === 'Unaware')) return this.#stopInactiveSets();
    this.#inactiveSets ??= new InactiveSetWriter(client, setup, shared.appMigrations, (error) =>
      shared.log.warn(
        { migration: setup.name, error: messageOf(error) },
        'cannot write the InactiveSets; retrying',
      ),
    );
  }

  async reconcile(stored: Migration): Promise<Result> {
    const neverRan = isTerminating(stored) && stored.status?.accepted === undefined;
    if (isRetired(stored) || neverRan) return this.#standDown(stored);
    if (isTerminating(stored) && !this.appController && (await this.#isLetGo(stored)))
      return { type: 'done' };
    if (isReturning(stored)) return this.#standAside(stored);
    let migration = stored;
    try {
      migration = await this.#prepare(stored);
      const { setup, stall } = this.#prepared;
      if (setup === undefined) await this.#stopAppController();
      else await this.#run(setup, isTerminating(migration) ? 'terminating' : stall ? 'stalled' : 'running');
    } catch (error) {
      // The app controller goes on, so that a handover in flight can still be settled.
      this.#prepared = { ...this.#prepared, stall: asStall(error, this.#cluster.clients) };
    }
    if (isTerminating(migration) && this.appController?.isSettled && !this.appController.cache.hasLeftovers)
      return this.#standDown(migration);
    const state = this.#state();
    // A Migration whose spec was never accepted names no Lease yet.
    const controllerLease = migration.status?.controllerLease ?? this.#context.controllerLease;
    await this.#report(migration, { ...progress(migration, state, Date.now()), controllerLease });
    if (this.#startFailure !== undefined) return { type: 'wait', ms: RESTART_MS };
    return state.stall ? { type: 'wait', ms: RECHECK_MS } : { type: 'done' };
  }

  /** The cache, or another's finalizer, may keep it in sight. Nobody would lift a fence that is raised then. */
  async #isLetGo({ metadata: { name, uid } }: Migration): Promise<boolean> {
    const { metadata } = (await this.#context.client.get(MIGRATIONS, { name })) ?? {};
    return metadata?.uid !== uid || !metadata?.finalizers?.includes(MIGRATION_FINALIZER);
  }

  /** `return --keep-originals` waits for this status, and then raises the fence as its own user. */
  async #standAside(migration: Migration): Promise<Result> {
    await this.#stopAppController();
    this.invalidate();
    this.suspectFence();
    const message = migration.metadata.labels?.[UPGRADE_LABEL]
      ? 'its Upgrade is being promoted, and no app moves meanwhile'
      : 'shadowshift return --keep-originals is changing the marks, and no app moves meanwhile; if it was interrupted, run it again';
    const stall = { reason: RETURNING_REASON, message };
    const state = { apps: this.apps.inOrder(), fenceLive: true, stall, pending: stall };
    await this.#report(migration, progress(migration, state, Date.now()));
    return { type: 'done' };
  }

  async #standDown(migration: Migration): Promise<Result> {
    const { client, migrations } = this.#context;
    const { name } = migration.metadata;
    await this.#stopAppController();
    this.invalidate();
    this.#prepared = {};
    if (migration.metadata.finalizers?.includes(MIGRATION_FINALIZER)) {
      const clients = migration.status?.accepted
        ? await this.#cluster.connect(migration)
        : this.#cluster.clients;
      if (isTerminating(migration)) await liftOptOuts(client, migration);
      for (const each of eachCluster(clients)) await liftFence(each, name);
    }
    await this.#cluster.close();
    const state = { apps: this.apps.inOrder(), fenceLive: false };
    const reported = isTerminating(migration)
      ? migration
      : await this.#report(migration, progress(migration, state, Date.now()));
    const unfinalized = await setMigrationFinalizer(client, reported, false);
    if (!isTerminating(unfinalized)) migrations.remember(unfinalized);
    return { type: 'done' };
  }

  async #prepare(stored: Migration): Promise<Migration> {
    const { client, controllerNamespace, controllerLease, migrations } = this.#context;
    const version = `${stored.metadata.uid} ${stored.metadata.generation}`;
    const isDue = this.#state().stall !== undefined && Date.now() >= this.#preparedAt + RECHECK_MS;
    const isLoose =
      this.#prepared.setup &&
      !isTerminating(stored) &&
      !stored.metadata.finalizers?.includes(MIGRATION_FINALIZER);
    if (this.#preparedFor === version && !isDue && !isLoose) return stored;
    this.#preparedFor = version;
    try {
      this.#preparedAt = Date.now();
      const clients = await this.#cluster.connect(stored, async () => {
        this.#fenceIntact = false;
        await this.#stopAppController();
      });
      return await this.#context.exclusively(async () => {
        const { setup, stall } = await prepareMigration(
          clients,
          { ...stored, status: { ...stored.status, targetClusterId: this.#cluster.id } },
          controllerNamespace,
        );
        const known = this.#prepared.setup;
        const unchanged = setup !== undefined && known !== undefined && isSameSetup(setup, known);
        let migration = stored;
        if (setup !== undefined) {
          if (!isTerminating(stored)) migration = await setMigrationFinalizer(client, stored, true);
          migrations.remember(migration);
          migration = await this.#report(migration, {
            ...acceptance(setup),
            controllerLease,
            targetClusterId: this.#cluster.id,
          });
        }
        this.#fenceIntact &&= unchanged;
        this.#prepared = { setup: unchanged ? known : setup, stall };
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
    const { appController } = this;
    await appController?.cache.children.discover().catch(() => undefined);
    appController?.retryTroubled();
  }

  async #run(setup: Setup, mode: Mode): Promise<void> {
    if (this.appController !== undefined && !watchesTheSame(this.appController.setup, setup))
      await this.#stopAppController();
    await this.#keepInactiveSets(setup);
    if (!this.#fenceIntact || !this.#fenceLive || this.appController?.fenceLive === false) {
      // After one wait for the policy has timed out, later reconciles check it without waiting.
      const wasInVain = this.#fenceIntact && !this.#fenceLive;
      this.#fenceIntact = true;
      try {
        this.#fences = await raiseFences(this.#cluster.clients, setup);
        this.#fenceLive = await (wasInVain ? this.#fences.isLive() : this.#fences.proved());
      } catch (error) {
        this.#fenceLive = this.#fenceIntact = false;
        throw error;
      } finally {
        if (this.appController !== undefined) this.appController.fenceLive = this.#fenceLive;
      }
      this.appController?.retryTroubled();
    }
    if (this.appController !== undefined) this.appController.update(setup, mode);
    else if ((this.#fenceLive || mode === 'terminating') && Date.now() >= this.#startAfter)
      this.#start(setup, mode);
  }

  #probeFence(): Promise<boolean> {
    const probe = async (): Promise<boolean> => (await this.#fences?.isLive()) ?? false;
    return this.#fenceIntact ? this.#proof.holdsOr(probe) : probe();
  }

  #start(setup: Setup, mode: Mode): void {
    const onChange = (): void => this.#context.requeue(setup.name);
    const migration = this.#context.migrations.get({ name: setup.name });
    const appController = new AppController(this.#context.shared, {
      clients: this.#cluster.clients,
      setup,
      mode,
      firstLeg: migration && firstLegOf(migration),
      probeFence: () => this.#probeFence(),
      publishInactive: async (appMigration) => this.#inactiveSets?.catchUpWith(appMigration),
      onChange,
    });
    appController.fenceLive = this.#fenceLive;
    this.appController = appController;
    // Listing a large cluster takes a while, and the Migration's status should say so meanwhile.
    appController.start().then(
      () => (this.#startFailure = undefined),
      async (error: unknown) => {
        if (this.appController !== appController) return;
        this.#startFailure = messageOf(error);
        this.#startAfter = Date.now() + RESTART_MS;
        await this.#stopAppController();
        onChange();
      },
    );
  }

  #state(): MigrationState {
    const { appController } = this;
    const { setup, stall } = this.#prepared;
    const caughtUp = appController?.caughtUp ?? false;
    const cache = caughtUp ? appController?.cache : undefined;
    const causes = causesOf({
      stall,
      fenceMissing: setup !== undefined && !this.#fenceLive,
      childrenUnknown: cache?.children.problem,
      unreadable: this.#startFailure ?? cache?.problem,
      unreported: appController?.unreported,
      caughtUp,
      running: appController !== undefined,
    });
    return {
      apps: this.apps.inOrder(),
      fenceLive: this.#fenceLive,
      proxies: appController?.proxyWatch.summary,
      behindSince: appController?.behindSince,
      ...causes,
    };
  }

  async #report(migration: Migration, status: MigrationStatus): Promise<Migration> {
    const { client, migrations, shared } = this.#context;
    const stored = await writeStatus(client, migration, status);
    if (stored === migration) return migration;
    migrations.remember(stored);
    const [was, is] = [migration, stored].map((each) => findCondition(each.status?.conditions, 'Ready'));
    if (is !== undefined && is.reason !== was?.reason) {
      const isStalled = stallOf(stored) !== undefined;
      shared.log[isStalled ? 'warn' : 'info'](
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
