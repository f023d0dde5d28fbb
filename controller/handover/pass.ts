import { randomBytes } from 'node:crypto';
import type { AppMigration, AppMigrationStatus, Side } from '../api/app-migration.ts';
import { APP_MIGRATIONS, namespaceOfApp } from '../api/app-migration.ts';
import type { Finding } from '../api/finding.ts';
import type { KubeObject } from '../api/object.ts';
import { objectKey } from '../api/object.ts';
import { messageOf } from '../data/errors.ts';
import { equal } from '../data/json.ts';
import type { KubeClient } from '../kube/client.ts';
import { ApiError, hasCode, isConflict, isNotFound, isTransient } from '../kube/errors.ts';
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
import type { Setup } from './setup.ts';
import type { Mode, Snapshot } from './snapshot.ts';
import type { Write } from './writes.ts';
import { couldBeCreated, explain, send, Stale } from './writes.ts';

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
const MAX_CHILD_CONFLICTS = 20;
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
  #namespaceGone = false;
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
      namespaceTerminating: this.#namespaceGone || (isInside && cache.isTerminating(namespace)),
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
      record: observed.record ?? (record?.metadata.uid === undefined ? record : undefined),
    };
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
        return this.#repoint(action)
          .catch((error: unknown) => explainRefusal(this.#refusal(error), action.child))
          .catch(this.#unknown(objectKey(action.child)));
      case 'createRecord':
      case 'deleteRecord':
      case 'amend':
      case 'report':
        return this.#record(action).then(() => []);
      default:
        return this.#read(action);
    }
  }

  /** Lets through only the server's considered "no". */
  #refusal(error: unknown): ApiError {
    if (isConflict(error)) throw new Stale();
    if (!(error instanceof ApiError) || error.code === 401) throw error;
    if (isTransient(error) && !error.message.includes('request is too large')) throw error;
    return error;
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
      const refusal = this.#refusal(error);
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

  /** A child may be busy, so a conflict is retried here, for as long as the decision behind it stands. */
  async #repoint({ child, owners, dryRun }: Move): Promise<Finding[]> {
    const { cache } = this.#host;
    const index = cache.children.of.Source;
    const resource = index.resourceOf(child);
    const { uid = '' } = child.metadata;
    let current: KubeObject | undefined = child;
    for (let conflicts = 0; conflicts < MAX_CHILD_CONFLICTS; conflicts++) {
      const metadata = {
        resourceVersion: dryRun ? undefined : current.metadata.resourceVersion,
        ownerReferences: owners,
      };
      try {
        const stored = await this.#client.patch(
          resource,
          child.metadata,
          { metadata },
          { urgent: true, dryRun },
        );
        if (dryRun) return [];
        this.#seen.children.set(uid, stored);
        cache.rememberChild(this.#app, stored);
        return [];
      } catch (error) {
        if (!isConflict(error) && !isNotFound(error)) throw error;
      }
      current = await this.#client.get(resource, child.metadata, { metadataOnly: true, urgent: true });
      if (current?.metadata.uid !== uid) {
        this.#seen.children.delete(uid);
        if (current === undefined) index.forget(objectKey(child));
        return [];
      }
      if (
        !equal(current.metadata.ownerReferences, child.metadata.ownerReferences) ||
        !(await this.#recordStands())
      )
        break;
    }
    if (index.has(current)) index.consider(current);
    throw new Stale();
  }

  async #recordStands(): Promise<boolean> {
    const { metadata } = this.#seen.record ?? {};
    const stored =
      metadata && (await this.#client.get(APP_MIGRATIONS, metadata, { metadataOnly: true, urgent: true }));
    return stored?.metadata.resourceVersion === metadata?.resourceVersion;
  }

  async #record(action: RecordAction): Promise<void> {
    const before = this.#seen.record;
    try {
      this.#seen.record = await this.#storeRecord(action, before);
    } catch (error) {
      const hasNoHome =
        isNotFound(error) ||
        (hasCode(error, 403) && error.causes.some(({ reason }) => reason === 'NamespaceTerminating'));
      if (
        action.type !== 'createRecord' ||
        !hasNoHome ||
        action.record.metadata.namespace === this.#host.setup.controllerNamespace
      ) {
        throw isConflict(error) || (isNotFound(error) && action.type !== 'createRecord')
          ? new Stale()
          : error;
      }
      // A handover in a dying namespace must still be settled, so this pass keeps the record in memory.
      this.#namespaceGone = true;
      this.#seen.record = action.record;
    }
    const after = this.#seen.record;
    if (after?.metadata.uid !== undefined) {
      this.#host.cache.rememberRecord(this.#app, after);
      if (action.type === 'report') this.#host.noteStatus(after, before?.status);
    } else if (before?.metadata.uid !== undefined) this.#host.cache.forgetRecord(this.#app, before);
  }

  async #storeRecord(
    action: RecordAction,
    record: AppMigration | undefined,
  ): Promise<AppMigration | undefined> {
    const options = { urgent: this.#urgent };
    if (action.type === 'createRecord')
      return this.#client.create<AppMigration>(APP_MIGRATIONS, action.record, options);
    if (record === undefined) return undefined;
    if (action.type === 'deleteRecord') {
      await this.#client.delete(APP_MIGRATIONS, record.metadata);
      return undefined;
    }
    const { resourceVersion, uid } = record.metadata;
    if (action.type === 'amend') {
      return this.#client.patch<AppMigration>(
        APP_MIGRATIONS,
        record.metadata,
        { metadata: { resourceVersion }, spec: action.spec },
        options,
      );
    }
    const reported = {
      ...record,
      metadata: { ...record.metadata, managedFields: undefined },
      status: action.status,
    };
    return uid === undefined
      ? reported
      : this.#client.update<AppMigration>(APP_MIGRATIONS, reported, { ...options, subresource: 'status' });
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
