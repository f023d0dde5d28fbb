import QuickLRU from 'quick-lru';
import { STATE_MARK } from '../api/marks.ts';
import type { ObjectMeta } from '../api/object.ts';
import type { ProxyReport } from '../api/proxy-lease.ts';
import { drainReceipt } from '../api/proxy-lease.ts';
import type { Route } from './rewrite/route.ts';
import { apiVersionOf } from './rewrite/route.ts';

/** An operator that lists a kind is about to watch it, or polls it. */
const AFTER_LIST_MS = 15_000;
/** The gap between one watch and the next. */
const AFTER_WATCH_MS = 1000;
/** These keep the Lease's annotation far below its limit of 256 KiB. */
const MOST = { watching: 1000, drained: 1000, refusedDeletes: 20, apps: 5 };

type Interest = { watched: ProxyReport['watching'][number]; watches: number; lapse?: NodeJS.Timeout };

/** Oldest first. The cache itself may hold up to twice its size. */
function newest<Key, Value>(cache: QuickLRU<Key, Value>): Value[] {
  return [...cache.entriesAscending()].slice(-cache.maxSize).map(([, value]) => value);
}

/** What the operator is doing, as far as the controller needs to know. */
export class Activity {
  /** Called when the report has news. */
  onChange = (): void => undefined;
  readonly #interests = new Map<string, Interest>();
  readonly #writes = new Set<Promise<unknown>>();
  /** By UID. A receipt is undefined while earlier writes are still in flight. */
  readonly #draining = new QuickLRU<string | undefined, { receipt?: string }>({ maxSize: MOST.drained });
  readonly #refusedDeletes = new QuickLRU<string, ProxyReport['refusedDeletes'][number]>({
    maxSize: MOST.refusedDeletes,
  });
  #refusedWrites = 0;

  get report(): ProxyReport {
    return {
      watching: [...this.#interests.values()].slice(0, MOST.watching).map(({ watched }) => watched),
      drained: newest(this.#draining).flatMap(({ receipt }) => receipt ?? []),
      refusedWrites: this.#refusedWrites,
      refusedDeletes: newest(this.#refusedDeletes),
    };
  }

  /** Counts a list or a watch of one of the operator's own kinds, until the returned function is called. */
  reading(route: Route): () => void {
    if (route.role !== 'own' || route.kind === undefined) return () => undefined;
    const watched = { apiVersion: apiVersionOf(route), kind: route.kind, namespace: route.namespace };
    const key = JSON.stringify(watched);
    const interest = this.#interests.get(key) ?? { watched, watches: 0 };
    const isNew = !this.#interests.has(key);
    this.#interests.set(key, interest);
    clearTimeout(interest.lapse);
    interest.watches++;
    if (isNew) this.onChange();
    return () => {
      if (--interest.watches > 0) return;
      const forget = (): void => {
        this.#interests.delete(key);
        this.onChange();
      };
      interest.lapse = setTimeout(forget, route.verb === 'watch' ? AFTER_WATCH_MS : AFTER_LIST_MS).unref();
    };
  }

  async writing<T>(write: Promise<T>): Promise<T> {
    this.#writes.add(write);
    try {
      return await write;
    } finally {
      this.#writes.delete(write);
    }
  }

  /** Call it once later writes for the object are being refused. */
  noteDrain(metadata: ObjectMeta, isDeleted: boolean): void {
    if (isDeleted || metadata.annotations?.[STATE_MARK] !== 'draining')
      return void this.#draining.delete(metadata.uid);
    const receipt = drainReceipt(metadata);
    if (this.#draining.get(metadata.uid)?.receipt === receipt) return;
    const entry: { receipt?: string } = {};
    this.#draining.set(metadata.uid, entry);
    void Promise.allSettled(this.#writes).then(() => {
      entry.receipt = receipt;
      this.onChange();
    });
  }

  noteRefusedWrite(): void {
    this.#refusedWrites++;
  }

  noteRefusedDelete(object: string, apps: string[]): void {
    const isNew = !this.#refusedDeletes.has(object);
    this.#refusedDeletes.set(object, {
      object,
      apps: apps.slice(0, MOST.apps),
      at: new Date().toISOString(),
    });
    if (isNew) this.onChange();
  }
}
