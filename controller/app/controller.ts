import type { Logger } from 'pino';
import type { AppMigration, Side } from '../api/app-migration.ts';
import { wantsRollback } from '../api/app-migration.ts';
import type { Finding } from '../api/finding.ts';
import type { KubeObject } from '../api/object.ts';
import { messageOf } from '../data/errors.ts';
import { sleep } from '../kube/backoff.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Result } from '../kube/queue.ts';
import { WorkQueue } from '../kube/queue.ts';
import type { Store } from '../kube/store.ts';
import type { AppMetrics } from './announcer.ts';
import { Announcer } from './announcer.ts';
import { rollBackMeanwhile } from './early-rollbacks.ts';
import { behindSince } from './lag.ts';
import type { Outcome } from './model/outcomes.ts';
import { DONE, unknown } from './model/outcomes.ts';
import type { Proxies } from './model/proxies.ts';
import type { Setup } from './model/setup.ts';
import type { Mode } from './model/snapshot.ts';
import type { Trigger } from './observe/cache.ts';
import { MigrationCache } from './observe/cache.ts';
import type { Inspection } from './observe/inspect.ts';
import { inspect } from './observe/inspect.ts';
import { ProxyWatch } from './observe/proxies.ts';
import { ReferenceSearch } from './observe/references.ts';
import { ScanPending } from './observe/shared-scan.ts';
import type { Slots } from './slots.ts';
import { Visits } from './visits.ts';
import { foremost, Worker } from './worker.ts';

/** What the app controllers of all Migrations share. */
export type SharedContext = {
  appMigrations: Store<AppMigration>;
  namespaces: Store;
  slots: Slots;
  /** Apps worked on at once, per Migration. */
  concurrency: number;
  log: Logger;
  metrics?: AppMetrics;
  /** Reasons of others why these standby targets must not become active. */
  veto?(targets: KubeObject[]): Promise<Finding[]>;
};

export type AppControllerOptions = {
  clients: Record<Side, KubeClient>;
  setup: Setup;
  mode: Mode;
  /** For a way home: the Migration that it returns from. */
  firstLeg?: string;
  probeFence(): Promise<boolean>;
  /** Resolves once the fence knows which of the app's objects its status calls inactive. */
  publishInactive?(appMigration: AppMigration): Promise<void>;
  /** Sees only this namespace, and does nothing but its rollbacks. */
  rollbacksIn?: string;
  /** Something that the Migration's status reports may have changed. */
  onChange(): void;
};

const PRIORITY: Record<Trigger | 'handover', number> = {
  other: 0,
  source: 0,
  request: 1,
  scan: 2,
  handover: 3,
};
/** A rollback has workers of its own, and its requests go first. */
const ROLLBACK_PRIORITY = 4;
const DRAIN_GRACE_MS = 5000;
const LAG_CHECK_MS = 1000;

/** The controller of one Migration's apps: its caches, and the queue that says which app is reconciled when. */
export class AppController {
  readonly clients: Record<Side, KubeClient>;
  readonly cache: MigrationCache;
  readonly proxyWatch: ProxyWatch;
  setup: Setup;
  mode: Mode;
  fenceLive = true;
  /** Set while apps wait long for their turn. */
  behindSince: string | undefined;
  #lagTimer: NodeJS.Timeout | undefined;
  #stopping = false;
  readonly #worker: Worker;
  readonly #visits = new Visits();
  readonly #shared: SharedContext;
  readonly #options: AppControllerOptions;
  readonly #log: Logger;
  readonly #interrupt = new AbortController();
  readonly #editedAt = new Map<string, number>();
  readonly #listing = new AbortController();
  #early: { done: Promise<void>; controller?: AppController } | undefined;
  #running = 0;
  #queue: WorkQueue | undefined;
  #unwatchQueue: (() => void) | undefined;

  constructor(shared: SharedContext, options: AppControllerOptions) {
    this.#shared = shared;
    this.#options = options;
    this.#log = shared.log.child({ migration: options.setup.name });
    ({ clients: this.clients, setup: this.setup, mode: this.mode } = options);
    this.cache = new MigrationCache(options.setup, {
      ...shared,
      clients: options.clients,
      onChange: (app, trigger, seenAt) => this.#enqueue(app, trigger, seenAt),
      onHealth: () => options.onChange(),
      isBusy: () => !this.isIdle,
      search: (visit) => references.run(this.setup, visit),
      namespace: options.rollbacksIn,
    });
    const references: ReferenceSearch = new ReferenceSearch(options.clients.Source, this.cache);
    this.#worker = new Worker(this, {
      clients: options.clients,
      announcer: new Announcer(options.setup.name, options.clients.Source, this.#log, shared.metrics),
      references,
      mayGoOn: (appMigration) => this.#mayGoOn(appMigration),
      probeFence: (app) => this.#probeFence(app),
      takeSlot: (app, first) => this.#takeSlot(app, first),
      veto: (targets) => shared.veto?.(targets),
      publishInactive: (appMigration) => options.publishInactive?.(appMigration),
      sleep: (ms, isOver) => this.#sleep(ms, isOver),
    });
    this.proxyWatch = new ProxyWatch(options.setup, {
      ...options,
      onWatching: () => this.retryTroubled(),
      onRefusedDelete: (app) => this.#enqueue(app, 'other'),
      onSummary: () => options.onChange(),
    });
  }

  get proxies(): Proxies {
    return this.proxyWatch.current;
  }

  /** No app is looked at before every kind has been listed: a missing source must mean a deleted one. */
  async start(): Promise<void> {
    if (this.#options.rollbacksIn === undefined) this.#startEarlyRollbacks();
    await Promise.all([this.cache.start(), this.proxyWatch.start()]).finally(() => this.#endEarlyRollbacks());
    if (this.#stopping) return;
    const queue = new WorkQueue({
      concurrency: this.#shared.concurrency,
      expressFrom: ROLLBACK_PRIORITY,
      run: (app) => this.#run(app),
      onError: (app, error) => this.#log.warn({ app, error: messageOf(error) }, 'reconcile failed; retrying'),
    });
    this.#queue = queue;
    // What an earlier controller left closed counts before anything else may close.
    for (const app of this.cache.apps())
      if (this.#isInHandover(app)) this.#shared.slots.keep(this.#slotOf(app));
    this.#unwatchQueue = this.#shared.metrics?.watchQueue('apps', queue);
    this.#lagTimer = setInterval(() => this.#checkLag(queue), LAG_CHECK_MS).unref();
    this.#visitAll();
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    clearInterval(this.#lagTimer);
    const grace = setTimeout(() => this.#interrupt.abort(), DRAIN_GRACE_MS);
    await Promise.all([this.#queue?.stop(), this.#endEarlyRollbacks()]);
    clearTimeout(grace);
    this.#shared.slots.withdraw(this.#slotOf(''));
    this.#unwatchQueue?.();
    this.cache.stop();
    this.proxyWatch.stop();
  }

  /** For new rules, schemas or a new mode over the same kinds. */
  update(setup: Setup, mode: Mode): void {
    if (setup === this.setup && mode === this.mode) return;
    this.#early?.controller?.update(setup, mode);
    this.mode = mode;
    if (setup !== this.setup) {
      this.setup = setup;
      this.#worker.forgetAnswers();
      this.cache.reindex(setup);
    }
    this.#visitAll();
  }

  /** Tries at once what would otherwise wait out its backoff. */
  retryTroubled(): void {
    for (const app of this.#visits.troubled.keys()) this.#enqueue(app, 'other');
  }

  /** Whether every kind has been listed. */
  get isStarted(): boolean {
    return this.#queue !== undefined;
  }

  /** Whether every app has been looked at under the present rules. */
  get caughtUp(): boolean {
    return this.#queue !== undefined && this.#visits.unvisited.size === 0;
  }

  /** Started, with no reconcile running or due. */
  get isIdle(): boolean {
    return this.#running === 0 && this.#queue?.depth === 0;
  }

  /** Caught up and idle, with no reconcile waiting for a scan or to be tried again. */
  get isSettled(): boolean {
    return (
      this.caughtUp && this.isIdle && this.cache.children.scans.isIdle && this.#visits.troubled.size === 0
    );
  }

  get troubledApps(): string[] {
    return [...this.#visits.troubled.keys()];
  }

  /** A failure that keeps an app from even having an AppMigration, where it would otherwise be reported. */
  get unreported(): string | undefined {
    const [app, error] =
      this.#visits.failing.find(([name]) => this.cache.appMigrationsOf(name).length === 0) ?? [];
    return app && `cannot create the AppMigration of ${app}: ${error}`;
  }

  /** The app's objects in full, read afresh. */
  async inspect(app: string): Promise<Inspection> {
    if (this.#queue === undefined) throw new Error(`Migration ${this.setup.name} is still starting`);
    return inspect({ app, setup: this.setup, cache: this.cache, clients: this.clients });
  }

  #startEarlyRollbacks(): void {
    const controllerFor = (rollbacksIn: string): AppController => {
      const options = { clients: foremost(this.clients), setup: this.setup, mode: this.mode, rollbacksIn };
      const controller = new AppController(this.#shared, { ...this.#options, ...options });
      if (this.#early) this.#early.controller = controller;
      return controller;
    };
    this.#early = {
      done: rollBackMeanwhile(this.setup, this.#shared.appMigrations, controllerFor, this.#listing.signal),
    };
  }

  async #endEarlyRollbacks(): Promise<void> {
    this.#listing.abort();
    await this.#early?.done;
    this.#early = undefined;
  }

  #checkLag(queue: WorkQueue): void {
    const earlier = this.behindSince;
    this.behindSince = behindSince(earlier, queue.waitedMs, Date.now());
    if (this.behindSince !== earlier) this.#options.onChange();
  }

  /** A proxy's receipt may be for any app, so `isOver` says whether it ends this wait. */
  async #sleep(ms: number, isOver?: () => boolean): Promise<void> {
    const [end, { signal }] = [Date.now() + ms, this.#interrupt];
    while (!signal.aborted && Date.now() < end && !isOver?.())
      await sleep(end - Date.now(), AbortSignal.any([signal, this.proxyWatch.nextReceipt]));
  }

  #isInScope(appMigration: AppMigration | undefined): boolean {
    const { rollbacksIn } = this.#options;
    if (rollbacksIn === undefined) return true;
    return appMigration?.metadata.namespace === rollbacksIn && wantsRollback(appMigration);
  }

  #slotOf(app: string): string {
    return `${this.setup.name} ${app}`;
  }

  #isInHandover(app: string): boolean {
    return this.cache.appMigrationsOf(app)[0]?.status?.handover !== undefined;
  }

  async #probeFence(app: string): Promise<Outcome> {
    if (await this.#options.probeFence()) return DONE;
    if (this.fenceLive) {
      this.fenceLive = false;
      this.#options.onChange();
    }
    return unknown(app, 'the fence is not in force');
  }

  #takeSlot(app: string, first: boolean): Outcome {
    const { slots } = this.#shared;
    const isTaken = slots.take(this.#slotOf(app), first, () => this.#enqueue(app, 'handover'));
    return isTaken ? DONE : { type: 'noSlot', stuck: slots.stuck };
  }

  /** A controller that is stopping only finishes handovers, and only for so long. */
  #mayGoOn(appMigration: AppMigration | undefined): boolean {
    const isFinishing = appMigration?.status?.handover !== undefined && !this.#interrupt.signal.aborted;
    return this.#isInScope(appMigration) && (!this.#stopping || isFinishing);
  }

  #visitAll(): void {
    for (const app of this.cache.apps()) {
      this.#visits.unvisited.add(app);
      this.#enqueue(app, this.#isInHandover(app) ? 'handover' : 'other');
    }
    this.#options.onChange();
  }

  #enqueue(app: string, trigger: Trigger | 'handover', seenAt: number = Date.now()): void {
    if (this.#queue === undefined) return;
    if (trigger === 'source' && !this.#editedAt.has(app)) this.#editedAt.set(app, seenAt);
    const [appMigration] = this.cache.appMigrationsOf(app);
    if (!this.#isInScope(appMigration)) return;
    this.#queue.add(app, wantsRollback(appMigration) ? ROLLBACK_PRIORITY : PRIORITY[trigger]);
  }

  async #run(app: string): Promise<Result> {
    const { setup, mode } = this;
    const isLastTry = this.#visits.isLastTry(app);
    const editedAt = this.#editedAt.get(app);
    this.#editedAt.delete(app);
    let [isVisited, isParked] = [isLastTry, false];
    this.#running += 1;
    try {
      const { result, failed, copied } = await this.cache.echoes.during(app, () =>
        this.#worker.reconcile(app, isLastTry),
      );
      if (copied && editedAt !== undefined)
        this.#shared.metrics?.mirrored(setup.name, (Date.now() - editedAt) / 1000);
      this.#visits.ended(app, { isRetried: result.type === 'retry', failed });
      isVisited ||= !failed;
      return result;
    } catch (error) {
      isParked = error instanceof ScanPending;
      if (isParked) return { type: 'parked' };
      if (this.#visits.threw(app, messageOf(error))) this.#options.onChange();
      throw error;
    } finally {
      this.#running -= 1;
      if (!isParked) this.cache.children.scans.forget(app);
      const handover = this.cache.appMigrationsOf(app)[0]?.status?.handover;
      if (handover === undefined) this.#shared.slots.giveBack(this.#slotOf(app));
      else
        this.#shared.slots.keep(this.#slotOf(app), !(Date.parse(handover.overlapUntil ?? '') > Date.now()));
      isVisited &&= setup === this.setup && mode === this.mode;
      if (
        (isVisited && this.#visits.unvisited.delete(app) && this.#visits.unvisited.size === 0) ||
        mode !== 'running'
      )
        this.#options.onChange();
    }
  }
}
