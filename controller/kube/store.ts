import type { KubeObject, ManagedFieldsEntry, ObjectName, Resource } from '../api/object.ts';
import { isNewer } from '../api/object.ts';
import { parseJson, stringifyJson } from '../data/json.ts';
import type { KubeClient } from './client.ts';
import type { Deleted, InformerOptions } from './informer.ts';
import { Informer } from './informer.ts';
import type { Packer } from './packer.ts';
import { compressing, FLAT } from './packer.ts';
import { nameKey, parseNameKey } from './paths.ts';

export type Change<T> = { name: ObjectName; object: T | undefined; own: boolean };
export type StoreOptions = Omit<InformerOptions, 'onUpsert' | 'onDelete' | 'onCaughtUp'> & {
  /** For kinds that may have very many objects. Past 16 MiB: less than half the memory, for tens of microseconds a read or write. */
  compress?: boolean;
  /** What to keep of an object's managedFields. By default, nothing. */
  managedFields?: (object: KubeObject) => ManagedFieldsEntry[];
};

type Entry = { text: string; version: string };
type Tombstone = { uid: string | undefined; version: string };

/** A watched cache of one kind. Objects are kept as flat JSON, under half their parsed size, so each read is a copy. */
export class Store<T extends KubeObject = KubeObject> {
  readonly #informer: Informer;
  readonly #options: StoreOptions;
  readonly #packer: Packer;
  readonly #entries = new Map<string, Entry>();
  /** Forgotten objects whose delete the watch has yet to report. */
  readonly #tombstones = new Map<string, Tombstone>();
  /** Remembered objects that the watch has yet to report. */
  readonly #unconfirmed = new Set<string>();
  readonly #listeners = new Set<(change: Change<T>) => void>();
  #bytes = 0;

  constructor(client: KubeClient, resource: Resource, options: StoreOptions = {}) {
    this.#options = options;
    this.#packer = options.compress ? compressing(() => this.#bytes) : FLAT;
    this.#informer = new Informer(client, resource, {
      ...options,
      onUpsert: (object) => this.#put(object as T, false),
      onDelete: (name) => this.#deleted(name),
      onCaughtUp: () => this.#sweep(),
    });
  }

  get error(): Error | undefined {
    return this.#informer.error;
  }

  get size(): number {
    return this.#entries.size;
  }

  start(): void {
    this.#informer.start();
  }

  synced(): Promise<void> {
    return this.#informer.synced();
  }

  stop(): void {
    this.#informer.stop();
  }

  get(name: ObjectName): T | undefined {
    const entry = this.#entries.get(nameKey(name));
    return entry && (parseJson(this.#packer.unpack(entry.text)) as T);
  }

  *values(): Iterable<T> {
    for (const { text } of this.#entries.values()) yield parseJson(this.#packer.unpack(text)) as T;
  }

  /** Listeners share the object that they are given, and must not change it. */
  subscribe(listener: (change: Change<T>) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Takes in a write's reply or a fresh read, so that the next decision need not wait for the watch. */
  remember(object: T): void {
    // The watch is past this version, and may have reported a delete since.
    if (!isNewer(object.metadata.resourceVersion ?? '', this.#informer.resourceVersion)) return;
    if (this.#options.filter?.(object) !== false) this.#put(object, true);
  }

  /** Drops an object that is known to be gone. With a `uid`, a successor of the same name is spared. */
  forget(name: Deleted): void {
    const key = nameKey(name);
    const cached = this.get(name)?.metadata;
    const uid = name.uid ?? cached?.uid;
    const isCached = cached !== undefined && cached.uid === uid;
    const version = name.resourceVersion ?? (isCached ? cached.resourceVersion : undefined) ?? '';
    this.#tombstones.set(key, { uid, version });
    if (isCached || (cached && isNewer(version, cached.resourceVersion ?? ''))) this.#drop(key, true);
  }

  #put(object: T, own: boolean): void {
    const { name, namespace, uid, resourceVersion: version = '' } = object.metadata;
    const key = nameKey(object.metadata);
    const tombstone = this.#tombstones.get(key);
    if (tombstone && (tombstone.uid === uid || !isNewer(version, tombstone.version))) return;
    const cached = this.#entries.get(key);
    if (cached && isNewer(cached.version, version)) return;
    if (!own) this.#unconfirmed.delete(key);
    if (cached?.version === version) return;
    if (own) this.#unconfirmed.add(key);
    const { managedFields: _, ...metadata } = object.metadata;
    const kept = this.#options.managedFields?.(object);
    const lean = { ...object, metadata: kept?.length ? { ...metadata, managedFields: kept } : metadata };
    const text = this.#packer.pack(stringifyJson(lean));
    this.#bytes += text.length - (cached?.text.length ?? 0);
    this.#entries.set(key, { text, version });
    this.#notify({ name: { name, namespace }, object: lean, own });
  }

  #deleted(name: Deleted): void {
    const key = nameKey(name);
    const version = name.resourceVersion ?? '';
    if (name.uid !== undefined && this.#tombstones.get(key)?.uid === name.uid) this.#tombstones.delete(key);
    const cached = this.#entries.get(key);
    if (!cached) return;
    // Keep a newer entry only if it is another object of the same name.
    if (!isNewer(cached.version, version) || this.get(name)?.metadata.uid === name.uid)
      this.#drop(key, false);
  }

  /** Drops objects that were created and deleted while the watch was down, as it will never report them. */
  #sweep(): void {
    const isGone = (key: string, version: string): boolean =>
      !isNewer(version, this.#informer.resourceVersion) && !this.#informer.has(parseNameKey(key));
    for (const key of this.#unconfirmed) {
      if (isGone(key, this.#entries.get(key)?.version ?? '')) this.#drop(key, false);
    }
    for (const [key, { version }] of this.#tombstones) {
      if (isGone(key, version) || this.#entries.has(key)) this.#tombstones.delete(key);
    }
  }

  #drop(key: string, own: boolean): void {
    this.#bytes -= this.#entries.get(key)?.text.length ?? 0;
    this.#entries.delete(key);
    this.#unconfirmed.delete(key);
    this.#notify({ name: parseNameKey(key), object: undefined, own });
  }

  #notify(change: Change<T>): void {
    for (const listener of this.#listeners) listener(change);
  }
}
