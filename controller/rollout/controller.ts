import type { AppMigration } from '../api/app-migration.ts';
import type { Migration } from '../api/migration.ts';
import { isRetired } from '../api/migration.ts';
import { isTerminating } from '../api/object.ts';
import type { RolloutStatus, WaitingFor } from '../api/rollout-status.ts';
import { messageOf, UserError } from '../data/errors.ts';
import { equal } from '../data/json.ts';
import { truncate } from '../data/text.ts';
import { AppRows } from '../kube/app-migrations.ts';
import { isConflict, isNotFound } from '../kube/errors.ts';
import { recordEvent } from '../kube/events.ts';
import type { Result } from '../kube/queue.ts';
import { WorkQueue } from '../kube/queue.ts';
import type { Change, Store } from '../kube/store.ts';
import { Tokens } from '../kube/tokens.ts';
import { writeStatus } from '../migration/writes.ts';
import { stallOf } from '../progress/migration.ts';
import type { Decision } from './decide.ts';
import { stalledStatus } from './decide.ts';
import { PolicyCache } from './policy-cache.ts';
import type { Services } from './rollout.ts';
import { Rollout } from './rollout.ts';
import type { RolloutApp } from './stage.ts';
import { toRolloutApp } from './stage.ts';
import { changesCourse, eventFor } from './status.ts';

export type RolloutOptions = Services & { migrations: Store<Migration>; namespaces: Store };

/** Counts alone are written at most this often. */
const STATUS_PAUSE_MS = 1000;
const UNREADABLE_PAUSE_MS = 2000;

/** A Migration that has a policy. */
type Tracked = {
  uid: string | undefined;
  controllerNamespace: string | undefined;
  index: AppRows<RolloutApp>;
  rollout?: Rollout;
  writtenAt: number;
};

function mayRollOut(migration: Migration): boolean {
  return !isRetired(migration) && !stallOf(migration) && !isTerminating(migration);
}

class RolloutController {
  readonly #options: RolloutOptions;
  readonly #tokens: Tokens;
  readonly #cache: PolicyCache;
  readonly #queue: WorkQueue;
  readonly #tracked = new Map<string, Tracked>();
  readonly #unsubscribe: (() => void)[];

  constructor(options: RolloutOptions) {
    const { client, migrations, apps, namespaces, log } = options;
    this.#options = options;
    this.#tokens = new Tokens(client);
    this.#cache = new PolicyCache(client, namespaces, () =>
      this.#tracked.forEach((_, name) => this.#wake(name)),
    );
    this.#queue = new WorkQueue({
      concurrency: 4,
      run: (name) => this.#reconcile(name),
      onError: (migration, error) => log.warn({ migration, error: messageOf(error) }, 'rollout pass failed'),
    });
    this.#unsubscribe = [
      migrations.subscribe(({ name }) => this.#wake(name.name)),
      apps.subscribe((change) => this.#onApp(change)),
    ];
    for (const { metadata } of migrations.values()) this.#wake(metadata.name);
  }

  async stop(): Promise<void> {
    for (const unsubscribe of this.#unsubscribe) unsubscribe();
    await this.#queue.stop();
    this.#cache.stop();
    for (const { rollout } of this.#tracked.values()) rollout?.pause();
  }

  /** A pass looks at every app, so the more there are, the more events it gathers first. */
  #wake(name: string): void {
    this.#queue.addAfter(name, 10 + (this.#tracked.get(name)?.index.size ?? 0) / 50);
  }

  #onApp(change: Change<AppMigration>): void {
    for (const [migration, { index }] of this.#tracked) if (index.apply(change)) this.#wake(migration);
  }

  #track({ metadata: { name, uid }, status }: Migration): Tracked {
    const controllerNamespace = status?.controllerNamespace;
    const known = this.#tracked.get(name);
    if (known && known.uid === uid && known.controllerNamespace === controllerNamespace) return known;
    known?.rollout?.pause();
    const index = new AppRows(
      { migration: name, controllerNamespace },
      toRolloutApp,
      this.#options.apps.values(),
    );
    const tracked = { uid, controllerNamespace, index, writtenAt: 0 };
    this.#tracked.set(name, tracked);
    return tracked;
  }

  async #reconcile(name: string): Promise<Result> {
    const { migrations, apps } = this.#options;
    if (migrations.error || apps.error) {
      // Time without a view of the apps must not count against their gates.
      this.#forget(name);
      return { type: 'wait', ms: UNREADABLE_PAUSE_MS };
    }
    const migration = migrations.get({ name });
    try {
      if (migration?.spec.policy !== undefined && mayRollOut(migration)) {
        return await this.#run(migration, migration.spec.policy);
      }
      this.#forget(name);
      if (migration?.status?.rollout && migration.spec.policy === undefined)
        await this.#write(migration, undefined);
      return { type: 'done' };
    } catch (error) {
      if (isConflict(error) || isNotFound(error)) return { type: 'retry' };
      throw error;
    }
  }

  #forget(name: string): void {
    this.#tracked.get(name)?.rollout?.pause();
    this.#tracked.delete(name);
  }

  async #decide(migration: Migration, policyName: string, tracked: Tracked): Promise<Decision> {
    const { name } = migration.metadata;
    const stalled = (waitingFor: WaitingFor, dueAt = Infinity): Decision => {
      tracked.rollout?.pause();
      tracked.rollout = undefined;
      return { status: stalledStatus(migration, waitingFor), actions: [], dueAt };
    };
    try {
      const policy = await this.#cache.policy(policyName);
      if (policy === undefined) {
        return stalled({
          reason: 'Policy',
          message: `the MigrationPolicy ${policyName} does not exist; apply it`,
        });
      }
      const namespaces = this.#cache.namespacesFor(policy);
      if (!tracked.rollout?.runs(policy)) {
        tracked.rollout?.pause();
        const own = { tokens: this.#tokens, index: tracked.index, wake: () => this.#wake(name) };
        tracked.rollout = new Rollout({ ...this.#options, ...own }, name, policy);
      }
      return tracked.rollout.decide(migration, namespaces);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      const message = `the MigrationPolicy ${policyName} cannot be used`;
      const detail = truncate(error.message, 1024);
      return stalled({ reason: 'Policy', message, detail }, Date.now() + UNREADABLE_PAUSE_MS);
    }
  }

  async #run(migration: Migration, policyName: string): Promise<Result> {
    const tracked = this.#track(migration);
    let { status, actions, dueAt } = await this.#decide(migration, policyName, tracked);
    const stored = migration.status?.rollout;
    if (!equal(stored, status)) {
      const writableAt = tracked.writtenAt + STATUS_PAUSE_MS;
      if (changesCourse(stored, status) || Date.now() >= writableAt) {
        await this.#write(migration, status);
        tracked.writtenAt = Date.now();
      } else {
        dueAt = Math.min(dueAt, writableAt);
      }
    }
    if (migration.spec.suspend) tracked.rollout?.pause();
    await tracked.rollout?.act(actions);
    return dueAt === Infinity ? { type: 'done' } : { type: 'wait', ms: Math.max(1, dueAt - Date.now()) };
  }

  async #write(migration: Migration, status: RolloutStatus | undefined): Promise<void> {
    const { client, migrations } = this.#options;
    const stored = await writeStatus(client, migration, { rollout: status }, { ifUnchanged: true });
    migrations.remember(stored);
    const event = status && eventFor(migration.status?.rollout, status);
    if (event) await recordEvent(client, stored, event);
  }
}

/** Runs the policy of every Migration that names one. The caller starts and stops the stores. */
export function startRollouts(options: RolloutOptions): { stop(): Promise<void> } {
  return new RolloutController(options);
}
