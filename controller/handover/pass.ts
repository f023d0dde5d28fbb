import { randomBytes } from 'node:crypto';
import type { AppMigration, AppMigrationStatus, Side } from '../api/app-migration.ts';
import { APP_MIGRATIONS, namespaceOfApp } from '../api/app-migration.ts';
import type { Finding } from '../api/finding.ts';
import type { KubeObject } from '../api/object.ts';
import { objectKey } from '../api/object.ts';
import { messageOf } from '../data/errors.ts';
import type { KubeClient } from '../kube/client.ts';
import { isConflict, isNotFound } from '../kube/errors.ts';
import { inParallel } from '../kube/parallel.ts';
import type { Result } from '../kube/queue.ts';
import { explainRefusal, lostValues } from '../parity/rejection.ts';
import type { ConversionCall } from '../transform/types.ts';
import type { Action, ReadAction, RecordAction } from './actions.ts';
import type { MigrationCache } from './cache.ts';
import type { Move } from './children.ts';
import { decide, reportFailure } from './decide.ts';
import type { Observation, Observer } from './observe.ts';
import { observeCached, observeFresh } from './observe.ts';
import { isStored, writeRecord } from './record-writes.ts';
import { repoint } from './repoint.ts';
import type { Setup } from './setup.ts';
import type { Mode, Snapshot } from './snapshot.ts';
import type { Write } from './writes.ts';
import { couldBeCreated, explain, refusalOf, send, Stale } from './writes.ts';

/** What a pass needs from the runner of its Migration. */
export type PassHost = {
  readonly clients: Record<Side, KubeClient>;
  readonly cache: MigrationCache;
  readonly setup: Setup;
  readonly mode: Mode;
  readonly fenceLive: boolean;
  readonly stopping: boolean;
  /** Outcomes of dry runs by action id, so that a status change does not ask again. */
  readonly trials: Map<string, Finding[]>;
  probeFence(): Promise<boolean>;
  admit(app: string, first: boolean): boolean;
  convert(call: ConversionCall): Promise<KubeObject>;
  veto(targets: KubeObject[]): Promise<Finding[]>;
  /** False if the controller is stopping and the wait was cut short. */
  sleep(ms: number): Promise<boolean>;
  noteWrite(app: string, write: Write, began: number): void;
  noteStatus(record: AppMigration, before: AppMigrationStatus | undefined): void;
};

/** The pass ends here, and something else brings the app back. */
class Parked extends Error {}

const MAX_STALE_ROUNDS = 10;
/** What a pass keeps when it starts over on new reads. */
const SURVIVES = /^(admit|drain )/;

/** One run for one app: observe, decide, perform, and again until nothing is left to do. */
export class Pass {
  /** Whether a request failed in a way that says nothing about the objects. */
  failed = false;
  readonly #host: PassHost;
  readonly #app: string;
  readonly #patient: boolean;
  readonly #startedAt = Date.now();
  readonly #nextHandoverId = randomBytes(6).toString('hex');
  readonly #conversions = new Map<string, KubeObject>();
  readonly #attempts = new Map<string, Finding[]>();
  #seen: Observation;
  #staleRounds = 0;

  /** A `patient` pass takes a failed request for a blip and throws. Otherwise it reports it as a finding. */
  constructor(host: PassHost, app: string, patient: boolean) {
    this.#host = host;
    this.#app = app;
    this.#patient = patient;
    this.#seen = observeCached(this.#observer);
  }

  async run(): Promise<Result> {
    try {
      await this.#dropShadowedRecord();
      return await this.#loop();
    } catch (error) {
      if (error instanceof Parked) return { type: 'done' };
      this.failed = true;
      if (!this.#patient)
        await this.#performAll(reportFailure(this.#snapshot(), messageOf(error))).catch(() => undefined);
      throw error;
    }
  }

  async #loop(): Promise<Result> {
    while (this.#staleRounds < MAX_STALE_ROUNDS) {
      if (this.#host.stopping && this.#seen.record?.status?.handover === undefined) throw new Parked();
      const { actions, result } = decide(this.#snapshot());
      try {
        await this.#performAll(actions);
        if (result !== undefined || actions.length === 0) return result ?? { type: 'retry' };
      } catch (error) {
        if (!(error instanceof Stale)) throw error;
        this.#staleRounds += 1;
        for (const id of this.#attempts.keys()) if (!SURVIVES.test(id)) this.#attempts.delete(id);
        await this.#refresh(false);
      }
    }
    return { type: 'retry' };
  }

  get #observer(): Observer {
    const { setup, cache, clients } = this.#host;
    return { app: this.#app, reader: this.#app, setup, cache, clients };
  }

  get #client(): KubeClient {
    return this.#host.clients.Source;
  }

  get #urgent(): boolean {
    return this.#attempts.has('admit') || this.#seen.record?.status?.handover !== undefined;
  }

  #snapshot(): Snapshot {
    const { setup, mode, fenceLive, cache } = this.#host;
    const namespace = namespaceOfApp(this.#app);
    const isInside = [...this.#seen.sources.values(), ...this.#seen.targets.values()].some(
      ({ metadata }) => metadata.namespace === namespace,
    );
    return {
      ...this.#seen,
      setup,
      mode,
      fenceLive,
      app: this.#app,
      startedAt: this.#startedAt,
      now: Date.now(),
      nextHandoverId: this.#nextHandoverId,
      namespaceTerminating:
        (this.#seen.record !== undefined && !isStored(this.#seen.record)) ||
        (isInside && cache.isTerminating(namespace)),
      conversions: this.#conversions,
      attempts: this.#attempts,
    };
  }

  /** A team's own record counts for nothing once the app has one in the controller's namespace. */
  async #dropShadowedRecord(): Promise<void> {
    const [, shadowed] = this.#host.cache.recordsOf(this.#app);
    if (shadowed !== undefined) await this.#client.delete(APP_MIGRATIONS, shadowed.metadata);
  }

  async #refresh(scan: boolean): Promise<void> {
    const { record } = this.#seen;
    const observed = await observeFresh(this.#observer, this.#seen, scan);
    this.#seen = {
      ...observed,
      record: observed.record ?? (isStored(record) ? undefined : record),
    };
    // The children just read are not those of a full scan, so a delete must ask for one again.
    if (!scan) this.#attempts.delete('scan');
  }

  #performAll(actions: readonly Action[]): Promise<void> {
    return inParallel(
      actions,
      async (action) => void this.#attempts.set(action.id, await this.#perform(action)),
    );
  }

  #perform(action: Action): Promise<Finding[]> {
    switch (action.type) {
      case 'create':
      case 'update':
      case 'updateStatus':
      case 'mark':
      case 'delete':
        return this.#write(action);
      case 'repoint':
        return this.#repoint(action).catch(this.#unknown(objectKey(action.child)));
      case 'createRecord':
      case 'deleteRecord':
      case 'amend':
      case 'report':
        return this.#record(action);
      default:
        return this.#read(action);
    }
  }

  #unknown(object: string): (error: unknown) => Finding[] {
    return (error) => {
      if (error instanceof Stale || this.#patient) throw error;
      this.failed = true;
      return [{ object, reason: 'Unknown', message: messageOf(error) }];
    };
  }

  async #write(write: Write): Promise<Finding[]> {
    const isTrial = write.type === 'update' && write.dryRun === true;
    const known = isTrial && !this.#seen.fresh ? this.#host.trials.get(write.id) : undefined;
    if (known !== undefined) return known;
    const remember = (findings: Finding[]): Finding[] => {
      if (isTrial) this.#host.trials.set(write.id, findings);
      return findings;
    };
    return this.#store(write).then(remember, this.#unknown(objectKey(write.object)));
  }

  async #store(write: Write): Promise<Finding[]> {
    const { kind, object } = write;
    const { cache, clients } = this.#host;
    const objects = kind.side === 'Source' ? this.#seen.sources : this.#seen.targets;
    const began = Date.now();
    try {
      const stored = await send(clients[kind.side], write, this.#urgent);
      if (write.dryRun) return stored && write.type === 'update' ? lostValues(object, stored) : [];
      if (stored === undefined) {
        objects.delete(objectKey(object));
        this.#seen.children.delete(object.metadata.uid ?? '');
        cache.forget(this.#app, kind, object);
      } else {
        objects.set(objectKey(object), stored);
        cache.remember(this.#app, kind, stored);
      }
      this.#host.noteWrite(this.#app, write, began);
      return [];
    } catch (error) {
      if (isNotFound(error) && write.type !== 'create') throw new Stale();
      // One busy object must not keep the rest of the app, such as its rollback, from being looked at.
      if (isConflict(error) && write.type.startsWith('update') && this.#staleRounds >= MAX_STALE_ROUNDS / 2) {
        return [
          {
            object: objectKey(object),
            reason: 'Unknown',
            message: 'it changes faster than it can be written',
          },
        ];
      }
      const refusal = refusalOf(error);
      if (
        write.type === 'update' &&
        write.route &&
        refusal.code === 422 &&
        (await couldBeCreated(clients[kind.side], write))
      ) {
        this.#attempts.set(`replace ${object.metadata.uid}`, []);
      }
      return explain(clients[kind.side], write, refusal);
    }
  }

  async #repoint(move: Move): Promise<Finding[]> {
    const { cache } = this.#host;
    const { child } = move;
    const index = cache.children.of.Source;
    try {
      const stored = await repoint(this.#client, index.resourceOf(child), move, this.#seen.record);
      if (stored === undefined) {
        this.#seen.children.delete(child.metadata.uid ?? '');
        index.forgetIfSame(child);
      } else if (!move.dryRun) {
        this.#seen.children.set(child.metadata.uid ?? '', stored);
        cache.rememberChild(this.#app, stored);
      }
      return [];
    } catch (error) {
      if (error instanceof Stale && error.current) cache.rememberChild(this.#app, error.current);
      return explainRefusal(refusalOf(error), child);
    }
  }

  async #record(action: RecordAction): Promise<Finding[]> {
    const { cache, setup } = this.#host;
    const before = this.#seen.record;
    const options = { urgent: this.#urgent, controllerNamespace: setup.controllerNamespace };
    const after = await writeRecord(this.#client, action, before, options);
    this.#seen.record = after;
    if (isStored(after)) {
      cache.rememberRecord(this.#app, after);
      if (action.type === 'report') this.#host.noteStatus(after, before?.status);
    } else if (isStored(before)) cache.forgetRecord(this.#app, before);
    return [];
  }

  async #read(action: ReadAction): Promise<Finding[]> {
    const host = this.#host;
    switch (action.type) {
      case 'refresh':
        return this.#refresh(false).then(() => []);
      case 'scan':
        return this.#refresh(true).then(() => [], this.#unknown(this.#app));
      case 'convert':
        try {
          this.#conversions.set(action.id, await host.convert(action.call));
          return [];
        } catch (error) {
          return [{ object: objectKey(action.call.object), reason: 'Unknown', message: messageOf(error) }];
        }
      case 'admit':
        if (!host.admit(this.#app, action.first)) throw new Parked();
        return [];
      case 'probeFence':
        return (await host.probeFence())
          ? []
          : [{ object: this.#app, reason: 'Unknown', message: 'the fence is not in force' }];
      case 'veto':
        return host.veto(action.targets);
      case 'sleep':
        if (!(await host.sleep(action.ms))) throw new Parked();
        return this.#refresh(false).then(() => []);
    }
  }
}
