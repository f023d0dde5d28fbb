/**
 * Limits how many apps are in a handover at once, across all Migrations. A slot is held until the handover is over.
 * Rollbacks count only each other, so that none waits for a cutover's drain.
 */
export class Slots {
  readonly #size: number;
  /** Each holder, and whether its reconcile has ended with the handover unfinished. */
  readonly #holders = new Map<string, boolean>();
  readonly #rollbacks = new Set<string>();
  /** In the order of their turn. */
  #waiting = new Map<string, { isRollback: boolean; wake: () => void }>();

  constructor(size: number) {
    this.#size = size;
  }

  /** The holders, if every slot is held by one that is stuck. */
  get stuck(): string[] {
    const stuck = [...this.#holders].filter(([, isStuck]) => isStuck).map(([id]) => id);
    return stuck.length >= this.#size ? stuck.sort() : [];
  }

  /** Takes a slot, or has `wake` called when one is free. A rollback goes ahead of those that wait. */
  take(id: string, isRollback: boolean, wake: () => void): boolean {
    if (this.#holders.has(id) || this.#hasRoom(isRollback)) {
      this.#holders.set(id, false);
      this.#rollbacks[isRollback ? 'add' : 'delete'](id);
      this.#waiting.delete(id);
      return true;
    }
    if (isRollback) this.#waiting = new Map([[id, { isRollback, wake }], ...this.#waiting]);
    this.#waiting.set(id, { isRollback, wake });
    return false;
  }

  #hasRoom(isRollback: boolean): boolean {
    return (isRollback ? this.#rollbacks : this.#holders).size < this.#size;
  }

  /** For an app that is in a handover and not being worked on. It counts even if no slot is free. */
  keep(id: string, isStuck = true): void {
    const wasStuck = this.stuck.length > 0;
    this.#holders.set(id, isStuck);
    // Those that wait can now say what for.
    if (!wasStuck && this.stuck.length > 0) for (const { wake } of this.#waiting.values()) wake();
  }

  /** Call after every other reconcile: an app that was woken may no longer want its turn. */
  giveBack(id: string): void {
    this.#holders.delete(id);
    this.#rollbacks.delete(id);
    const [next] = this.#waiting;
    if (next === undefined || !this.#hasRoom(next[1].isRollback)) return;
    this.#waiting.delete(next[0]);
    next[1].wake();
  }

  /** For a Migration that has stopped, whose slots and turns would otherwise be lost on everybody. */
  withdraw(prefix: string): void {
    for (const id of this.#waiting.keys()) if (id.startsWith(prefix)) this.#waiting.delete(id);
    for (const id of [...this.#holders.keys(), prefix]) if (id.startsWith(prefix)) this.giveBack(id);
  }
}
