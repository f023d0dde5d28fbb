/** Limits how many apps are in a handover at once, across all Migrations. */
export class Slots {
  #free: number;
  /** In the order of their turn. */
  #waiting = new Map<string, () => void>();

  constructor(size: number) {
    this.#free = size;
  }

  /** Takes a slot, or has `wake` called when one is free. `first` goes ahead of those that wait. */
  take(id: string, first: boolean, wake: () => void): boolean {
    if (this.#free > 0) {
      this.#free -= 1;
      this.#waiting.delete(id);
      return true;
    }
    if (first) this.#waiting = new Map([[id, wake], ...this.#waiting]);
    else this.#waiting.set(id, wake);
    return false;
  }

  release(): void {
    this.#free += 1;
  }

  /** Call after every pass: an app that was woken may no longer want its turn. */
  wakeNext(): void {
    const [next] = this.#free > 0 ? this.#waiting : [];
    if (next === undefined) return;
    this.#waiting.delete(next[0]);
    next[1]();
  }

  /** Drops the waiters of a Migration that has stopped, whose turn would otherwise be lost on everybody. */
  withdraw(prefix: string): void {
    for (const id of this.#waiting.keys()) if (id.startsWith(prefix)) this.#waiting.delete(id);
    this.wakeNext();
  }
}
