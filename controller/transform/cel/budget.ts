import { isList, isMap, Opaque, unwrap } from './values.ts';

const MAX_OPERATIONS = 250_000;
const MAX_VALUE_BYTES = 3 * 1024 * 1024;
const MAX_ALLOCATED_BYTES = 64 * 1024 * 1024;
/** A backstop for slow operations. It is CPU time, so that a throttled Pod does not fail sound rules. */
const MAX_CPU_MS = 2000;
const LOOK_EVERY_MS = 20;

/** What the expressions for one object may use, together. Once it is spent, every operation fails. */
export class Budget {
  #operations = 0;
  #allocated = 0;
  #nextLook: number | undefined;
  #cpuAtStart: NodeJS.CpuUsage | undefined;
  #spent: Error | undefined;
  readonly #sizes = new WeakMap<object, number>();

  /** The limit that was passed. It outlasts `||` and `exists`, which swallow errors. */
  get spent(): Error | undefined {
    return this.#spent;
  }

  spend(operations: number): void {
    if (this.#spent) throw this.#spent;
    this.#operations += operations;
    if (this.#operations > MAX_OPERATIONS) this.#fail(`it needs more than ${MAX_OPERATIONS} operations`);
    const now = performance.now();
    this.#nextLook ??= now + LOOK_EVERY_MS;
    if (now < this.#nextLook) return;
    this.#nextLook = now + LOOK_EVERY_MS;
    const { user, system } = process.cpuUsage((this.#cpuAtStart ??= process.cpuUsage()));
    if (user + system > MAX_CPU_MS * 1000) this.#fail(`it needs more than ${MAX_CPU_MS} ms of CPU`);
  }

  /** Call before building a value of about this size. */
  expect(bytes: number): void {
    if (bytes > MAX_VALUE_BYTES) this.#fail('it builds a value of more than 3 MiB');
  }

  allocate(bytes: number): void {
    this.#allocated += bytes;
    if (this.#allocated > MAX_ALLOCATED_BYTES) this.#fail('it builds more than 64 MiB of values in all');
  }

  /** Accounts for one operation and the value that it gave. */
  meter<T>(value: T): T {
    this.spend(1);
    const size = this.sizeOf(value);
    this.expect(size);
    if (isList(value)) this.allocate(8 * value.length);
    else this.allocate(isMap(value) ? 32 * value.size : size);
    return value;
  }

  /** Roughly the size as JSON. A part that occurs twice counts twice, but is measured once. */
  sizeOf(wrapped: unknown): number {
    const value = unwrap(wrapped);
    if (typeof value === 'string' || value instanceof Uint8Array) return value.length + 2;
    if (value instanceof Opaque) return value.toString().length + 2;
    if (!isList(value) && !isMap(value)) return 4;
    let size = this.#sizes.get(value);
    if (size === undefined) {
      size = 2;
      for (const item of value.values()) size += this.sizeOf(item);
      if (isMap(value)) for (const key of value.keys()) size += this.sizeOf(key);
      this.#sizes.set(value, size);
    }
    return size;
  }

  #fail(reason: string): never {
    this.#spent = new Error(reason);
    throw this.#spent;
  }
}
