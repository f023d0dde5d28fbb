import type { Logger } from 'pino';
import type { ConditionUpdate } from '../api/conditions.ts';
import type { CustomResource, KubeObject } from '../api/object.ts';
import { groupKind, qualifiedName } from '../api/object.ts';
import type { RegistrationSpec } from '../api/registration.ts';
import { messageOf } from '../data/errors.ts';
import type { KubeClient } from '../kube/client.ts';
import { isConflict, TransportError } from '../kube/errors.ts';
import { Informer } from '../kube/informer.ts';
import { nameKey, parseNameKey } from '../kube/paths.ts';
import { WorkQueue } from '../kube/queue.ts';
import type { Tokens } from '../kube/tokens.ts';
import type { Managed, Memory } from './managed.ts';
import { fingerprint, reconcileManaged } from './managed.ts';
import type { Answer, Verb } from './protocol.ts';
import { callFunction } from './protocol.ts';

const CALLS_AT_ONCE = 8;

export type RunnerOptions = {
  client: KubeClient;
  log: Logger;
  tokens: Tokens;
  spec: RegistrationSpec;
  resource: CustomResource;
  onHealth: () => void;
};

/** Reconciles one kind through its function. It has a queue of its own, so a slow function delays no other. */
export class KindController {
  readonly #options: RunnerOptions;
  readonly #informer: Informer;
  readonly #queue: WorkQueue;
  readonly #fingerprints = new Map<string, string>();
  readonly #memories = new Map<string, Memory & { uid?: string }>();
  #unreachable: string | undefined;

  constructor(options: RunnerOptions) {
    const { client, log, spec, resource, onHealth } = options;
    this.#options = options;
    const managed: Managed = {
      client,
      resource,
      pollMs: spec.pollSeconds * 1000,
      call: (verb, object) => this.#call(verb, object),
      memoryOf: (object) => this.#memoryOf(object),
    };
    this.#queue = new WorkQueue({
      concurrency: CALLS_AT_ONCE,
      run: (key) => reconcileManaged(managed, parseNameKey(key)),
      onError: (object, error) => {
        const fields = { kind: groupKind(resource), object, error: messageOf(error) };
        if (!isConflict(error)) log.warn(fields, 'function pass failed');
      },
    });
    this.#informer = new Informer(client, resource, {
      onUpsert: (object) => {
        const [key, print] = [nameKey(object.metadata), fingerprint(object)];
        if (this.#fingerprints.get(key) !== print) this.#queue.add(key, 1);
        this.#fingerprints.set(key, print);
      },
      onDelete: (name) => {
        this.#fingerprints.delete(nameKey(name));
        this.#memories.delete(nameKey(name));
      },
      onHealth,
    });
    this.#informer.start();
  }

  async readiness(): Promise<Omit<ConditionUpdate, 'type'>> {
    await this.#informer.synced().catch(() => undefined);
    const { error } = this.#informer;
    if (error) return { isTrue: false, reason: 'WatchFailed', message: error.message };
    if (this.#unreachable) return { isTrue: false, reason: 'Unreachable', message: this.#unreachable };
    return {
      isTrue: true,
      reason: 'Reconciling',
      message: `reconciling ${qualifiedName(this.#options.resource)}`,
    };
  }

  /** Resolves once no call is in flight. */
  async stop(): Promise<void> {
    this.#informer.stop();
    await this.#queue.stop();
  }

  #memoryOf({ metadata }: KubeObject): Memory {
    const known = this.#memories.get(nameKey(metadata));
    const memory = known !== undefined && known.uid === metadata.uid ? known : { uid: metadata.uid };
    this.#memories.set(nameKey(metadata), memory);
    return memory;
  }

  async #call(verb: Verb, object: KubeObject): Promise<Answer> {
    const { spec, tokens, onHealth } = this.#options;
    let unreachable: string | undefined;
    try {
      return await callFunction(spec, tokens, verb, object);
    } catch (error) {
      if (error instanceof TransportError) unreachable = error.message;
      throw error;
    } finally {
      const changed = (unreachable === undefined) !== (this.#unreachable === undefined);
      if (changed) {
        this.#unreachable = unreachable;
        onHealth();
      }
    }
  }
}
