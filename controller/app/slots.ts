/** Limits how many apps are in a handover at once, across all Migrations. A slot is held until the handover is over. */
export class Slots {
  readonly #size: number;
  /** Each holder, and whether its reconcile has ended with the handover unfinished. */
  readonly #holders = new Map<string, boolean>();
  /** In the order of their turn. */
  #waiting = new Map<string, () => void>();

  constructor(size: number) {
    this.#size = size;
  }

  /** The holders, if every slot is held by one that is stuck. */
  get stuck(): string[] {
    const stuck = [...this.#holders].filter(([, isStuck]) => isStuck).map(([id]) => id);
    return stuck.length >= this.#size ? stuck.sort() : [];
  }

  /** Takes a slot, or has `wake` called when one is free. `first` goes ahead of those that wait. */
  take(id: string, first: boolean, wake: () => void): boolean {
    if (this.#holders.has(id) || this.#holders.size < this.#size) {
      this.#holders.set(id, false);
      this.#waiting.delete(id);
      return true;
    }
    if (first) this.#waiting = new Map([[id, wake], ...this.#waiting]);
    else this.#waiting.set(id, wake);
    return false;
  }

  /** For an app that is in a handover and not being worked on. It counts even if no slot is free. */
  keep(id: string, isStuck = true): void {
    const wasStuck = this.stuck.length > 0;
    this.#holders.set(id, isStuck);
    // Those that wait can now say what for.
    if (!wasStuck && this.stuck.length > 0) for (const wake of this.#waiting.values()) wake();
  }

  /** Call after every other reconcile: an app that was woken may no longer want its turn. */
  giveBack(id: string): void {
    this.#holders.delete(id);
    const [next] = this.#holders.size < this.#size ? this.#waiting : [];
    if (next === undefined) return;
    this.#waiting.delete(next[0]);
    next[1]();
  }

  /** For a Migration that has stopped, whose slots and turns would otherwise be lost on everybody. */
  withdraw(prefix: string): void {
    for (const id of this.#waiting.keys()) if (id.startsWith(prefix)) this.#waiting.delete(id);
    for (const id of [...this.#holders.keys(), prefix]) if (id.startsWith(prefix)) this.giveBack(id);
  }
}
