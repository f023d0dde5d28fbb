/** An API server may take this long to follow a change of policy, so no probe is fresher than that anyway. */
const HOLDS_MS = 1000;

/** A probe of the fence that has passed, for the handovers that follow it closely. Drop it when the fence may have changed. */
export class Proof {
  #takenAt = -Infinity;

  async holdsOr(probe: () => Promise<boolean>): Promise<boolean> {
    const now = performance.now();
    if (now - this.#takenAt < HOLDS_MS) return true;
    const isLive = await probe();
    this.#takenAt = isLive ? now : -Infinity;
    return isLive;
  }
}
