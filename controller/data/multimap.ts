/** Sets of values by key. A key disappears with its last value. */
export class MultiMap<K, V> {
  readonly #sets = new Map<K, Set<V>>();

  get size(): number {
    return this.#sets.size;
  }

  add(key: K, value: V): void {
    const set = this.#sets.get(key);
    if (set === undefined) this.#sets.set(key, new Set([value]));
    else set.add(value);
  }

  delete(key: K, value: V): void {
    const set = this.#sets.get(key);
    if (set?.delete(value) && set.size === 0) this.#sets.delete(key);
  }

  get(key: K): V[] {
    return [...(this.#sets.get(key) ?? [])];
  }

  count(key: K): number {
    return this.#sets.get(key)?.size ?? 0;
  }

  keys(): K[] {
    return [...this.#sets.keys()];
  }
}
