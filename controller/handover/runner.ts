import type { Logger } from 'pino';
import type { AppMigration, AppMigrationStatus, Direction, Side } from '../api/app-migration.ts';
import type { Finding } from '../api/finding.ts';
import type { KubeObject } from '../api/object.ts';
import { messageOf } from '../data/errors.ts';
import { RecentMap } from '../data/recent-map.ts';
import { sleep } from '../kube/backoff.ts';
import type { KubeClient } from '../kube/client.ts';
import { convertByWebhook } from '../kube/conversion.ts';
import { recordEvent } from '../kube/events.ts';
import { inParallel } from '../kube/parallel.ts';
import type { Result } from '../kube/queue.ts';
import { WorkQueue } from '../kube/queue.ts';
import type { Store } from '../kube/store.ts';
import type { ConversionCall } from '../transform/types.ts';
import { eventFor } from './announce.ts';
import type { Cause } from './cache.ts';
import { MigrationCache } from './cache.ts';
import { observeCached, observeFresh } from './observe.ts';
import { ownersOf } from './owners.ts';
import type { PassHost } from './pass.ts';
import { Pass } from './pass.ts';
import type { Setup } from './setup.ts';
import type { Slots } from './slots.ts';
import type { Mode } from './snapshot.ts';
import type { Write } from './writes.ts';

export type EngineMetrics = {
  handover(migration: string, direction: Direction, result: 'Succeeded' | 'Aborted'): void;
  closed(migration: string, seconds: number): void;
  mirrored(migration: string, lagSeconds: number): void;
  watchQueue(name: string, depth: () => number): () => void;
};

/** What the runners of all Migrations share. */
export type Engine = {
  records: Store<AppMigration>;
  namespaces: Store;
  slots: Slots;
  /** Apps worked on at once, per Migration. */
  concurrency: number;
  log: Logger;
  metrics?: EngineMetrics;
  /** Reasons of others why these standby targets must not become active. */
  veto?(targets: KubeObject[]): Promise<Finding[]>;
};

export type RunnerOptions = {
  clients: Record<Side, KubeClient>;
  setup: Setup;
  mode: Mode;
  probeFence(): Promise<boolean>;
  /** Something that the Migration's status reports may have changed. */
  onChange(): void;
};

const PRIORITY: Record<Cause | 'handover', number> = { other: 0, source: 0, record: 1, handover: 2 };
/** A request that fails this often in a row is reported, and no longer just retried. */
const PATIENCE = 3;
const DRAIN_GRACE_MS = 5000;

/** Runs the apps of one Migration. */
export class Runner implements PassHost {
  readonly clients: Record<Side, KubeClient>;
  readonly cache: MigrationCache;
  readonly trials = new RecentMap<string, Finding[]>(5000);
  setup: Setup;
  mode: Mode;
  fenceLive = true;
  stopping = false;
  readonly #engine: Engine;
  readonly #options: RunnerOptions;
  readonly #log: Logger;
  readonly #conversions = new RecentMap<string, KubeObject>(2000);
  readonly #interrupt = new AbortController();
  /** Apps that have had no pass under the present rules. */
  readonly #unvisited = new Set<string>();
  /** Apps whose last pass left something to retry, with the number of failed passes in a row. */
  readonly #troubled = new Map<string, { failures: number; error?: string }>();
  readonly #admitted = new Set<string>();
  readonly #editedAt = new Map<string, number>();
  readonly #wrote = new Set<string>();
  readonly #windows = new Map<string, { closed: number; opened: number }>();
  #running = 0;
  #queue: WorkQueue | undefined;
  #unwatchQueue: (() => void) | undefined;

  constructor(engine: Engine, options: RunnerOptions) {
    this.#engine = engine;
    this.#options = options;
    this.#log = engine.log.child({ migration: options.setup.name });
    ({ clients: this.clients, setup: this.setup, mode: this.mode } = options);
    this.cache = new MigrationCache(options.setup, {
      ...engine,
      clients: options.clients,
      onChange: (app, cause) => this.#enqueue(app, cause),
      onHealth: () => options.onChange(),
    });
  }

  /** No app is looked at before every kind has been listed: a missing source must mean a deleted one. */
  async start(): Promise<void> {
    await this.cache.start();
    if (this.stopping) return;
    const queue = new WorkQueue({
      concurrency: this.#engine.concurrency,
      run: (app) => this.#run(app),
      onError: (app, error) => this.#log.warn({ app, error: messageOf(error) }, 'pass failed; retrying'),
    });
    this.#queue = queue;
    this.#unwatchQueue = this.#engine.metrics?.watchQueue('apps', () => queue.depth);
    this.#visitAll();
  }

  async stop(): Promise<void> {
    this.stopping = true;
    const grace = setTimeout(() => this.#interrupt.abort(), DRAIN_GRACE_MS);
    await this.#queue?.stop();
    clearTimeout(grace);
    this.#engine.slots.withdraw(`${this.setup.name} `);
    this.#unwatchQueue?.();
    this.cache.stop();
  }

  /** For new rules, schemas or a new mode over the same kinds. */
  update(setup: Setup, mode: Mode): void {
    if (setup === this.setup && mode === this.mode) return;
    this.mode = mode;
    if (setup !== this.setup) {
      this.setup = setup;
      this.trials.clear();
      this.#conversions.clear();
      this.cache.reindex(setup);
    }
    this.#visitAll();
  }

  /** Tries at once what would otherwise wait out its backoff. */
  retryTroubled(): void {
    for (const app of this.#troubled.keys()) this.#enqueue(app, 'other');
  }

  /** Whether every kind has been listed. */
  get isStarted(): boolean {
    return this.#queue !== undefined;
  }

  /** Whether every app has been looked at under the present rules. */
  get caughtUp(): boolean {
    return this.#queue !== undefined && this.#unvisited.size === 0;
  }

  /** Caught up, with no pass running, due or waiting to be tried again. */
  get isSettled(): boolean {
    return this.caughtUp && this.#running === 0 && this.#queue?.depth === 0 && this.#troubled.size === 0;
  }

  get troubledApps(): string[] {
    return [...this.#troubled.keys()];
  }

  /** A failure that keeps an app from even having a record, where it would otherwise be reported. */
  get unreported(): string | undefined {
    const [app, trouble] =
      [...this.#troubled].find(
        ([name, { failures }]) => failures >= PATIENCE && this.cache.recordsOf(name).length === 0,
      ) ?? [];
    return app && `cannot create the AppMigration of ${app}: ${trouble?.error}`;
  }

  /** The app's objects in full, read afresh. */
  async inspect(
    app: string,
  ): Promise<{ sources: KubeObject[]; targets: KubeObject[]; children: KubeObject[] }> {
    if (this.#queue === undefined) throw new Error(`Migration ${this.setup.name} is still starting`);
    // Under another name, so that the app is told of anything new that this finds.
    const observer = { app, setup: this.setup, cache: this.cache, clients: this.clients, reader: '' };
    const seen = await observeFresh(observer, observeCached(observer), false);
    if (seen.childrenUnknown !== undefined) throw new Error(seen.childrenUnknown);
    const children: KubeObject[] = [];
    const targetUids = new Set([...seen.targets.values()].map(({ metadata }) => metadata.uid));
    // With a target cluster, those that stay behind say nothing of how the new side is doing.
    const relevant = [...seen.children.values()].filter(
      (child) => !this.setup.remote || ownersOf(child).some(({ uid }) => targetUids.has(uid)),
    );
    await inParallel(relevant, async (child) => {
      const whole = await this.clients.Target.get(
        this.cache.children.of.Target.resourceOf(child),
        child.metadata,
      );
      if (whole !== undefined) children.push(whole);
    });
    const marked = new Set(this.cache.keysOf('Target', app));
    return {
      sources: [...seen.sources.values()],
      targets: [...seen.targets].flatMap(([key, target]) => (marked.has(key) ? target : [])),
      children,
    };
  }

  async probeFence(): Promise<boolean> {
    const live = await this.#options.probeFence();
    if (!live && this.fenceLive) {
      this.fenceLive = false;
      this.#options.onChange();
    }
    return live;
  }

  admit(app: string, first: boolean): boolean {
    const taken = this.#engine.slots.take(`${this.setup.name} ${app}`, first, () =>
      this.#enqueue(app, 'handover'),
    );
    if (taken) this.#admitted.add(app);
    return taken;
  }

  async convert(call: ConversionCall): Promise<KubeObject> {
    const reply = this.#conversions.get(call.id) ?? (await convertByWebhook(call));
    this.#conversions.set(call.id, reply);
    return reply;
  }

  async veto(targets: KubeObject[]): Promise<Finding[]> {
    return (await this.#engine.veto?.(targets)) ?? [];
  }

  async sleep(ms: number): Promise<boolean> {
    await sleep(ms, this.#interrupt.signal);
    return !this.#interrupt.signal.aborted;
  }

  noteWrite(app: string, write: Write, began: number): void {
    if (write.type !== 'mark') return void this.#wrote.add(app);
    const window = this.#windows.get(app);
    if (write.window === 'closes' && window === undefined)
      this.#windows.set(app, { closed: began, opened: began });
    if (write.window === 'opens' && window !== undefined) window.opened = Date.now();
  }

  noteStatus(record: AppMigration, before: AppMigrationStatus | undefined): void {
    const { app } = record.spec;
    const { status = {} } = record;
    const { metrics } = this.#engine;
    const event = eventFor(before, status);
    if (event !== undefined) {
      this.#log[event.type === 'Warning' ? 'warn' : 'info'](
        { app, phase: status.phase, reason: event.reason },
        event.message,
      );
      void recordEvent(this.clients.Source, record, event);
    } else if (status.phase !== before?.phase) this.#log.debug({ app, phase: status.phase }, 'phase changed');
    if (before?.handover === undefined || status.handover !== undefined || status.lastHandover === undefined)
      return;
    metrics?.handover(this.setup.name, status.lastHandover.direction, status.lastHandover.result);
    const window = this.#windows.get(app);
    this.#windows.delete(app);
    if (window === undefined) return;
    metrics?.closed(this.setup.name, (window.opened - window.closed) / 1000);
    this.#log.debug({ app, closedMs: window.opened - window.closed }, 'app reopened');
  }

  #visitAll(): void {
    for (const app of this.cache.apps()) {
      this.#unvisited.add(app);
      this.#enqueue(app, this.cache.recordsOf(app)[0]?.status?.handover ? 'handover' : 'other');
    }
    this.#options.onChange();
  }

  #enqueue(app: string, cause: Cause | 'handover'): void {
    if (this.#queue === undefined) return;
    if (cause === 'source' && !this.#editedAt.has(app)) this.#editedAt.set(app, Date.now());
    this.#queue.add(app, PRIORITY[cause]);
  }

  async #run(app: string): Promise<Result> {
    const { setup, mode } = this;
    const editedAt = this.#editedAt.get(app);
    this.#editedAt.delete(app);
    const failures = this.#troubled.get(app)?.failures ?? 0;
    const pass = new Pass(this, app, failures < PATIENCE - 1);
    this.#running += 1;
    try {
      const result = await pass.run();
      if (result.type === 'retry' || pass.failed)
        this.#troubled.set(app, { failures: pass.failed ? failures + 1 : 0 });
      else this.#troubled.delete(app);
      if (this.#wrote.has(app) && editedAt !== undefined)
        this.#engine.metrics?.mirrored(setup.name, (Date.now() - editedAt) / 1000);
      return result;
    } catch (error) {
      this.#troubled.set(app, { failures: failures + 1, error: messageOf(error) });
      if (failures + 1 === PATIENCE) this.#options.onChange();
      throw error;
    } finally {
      this.#running -= 1;
      this.#wrote.delete(app);
      if (this.#admitted.delete(app)) this.#engine.slots.release();
      this.#engine.slots.wakeNext();
      const visited =
        setup === this.setup && mode === this.mode && (!pass.failed || failures + 1 >= PATIENCE);
      if ((visited && this.#unvisited.delete(app) && this.#unvisited.size === 0) || mode !== 'run')
        this.#options.onChange();
    }
  }
}
