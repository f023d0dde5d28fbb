/** `true` goes ahead of ordinary traffic, and 'foremost' ahead of that too. */
export type Urgency = boolean | 'foremost';

const LANES: Urgency[] = ['foremost', true, false];

/** Decides when a request may leave: a token bucket with a lane per urgency, and a pause after a 429. */
export class Throttle {
  readonly #qps: number;
  readonly #lanes = LANES.map((urgency) => ({ urgency, waiting: [] as (() => void)[] }));
  #tokens: number;
  #filledAt = performance.now();
  #pausedUntil = 0;
  #timer: NodeJS.Timeout | undefined;

  /** Without `qps`, or with 0, only pauses hold requests back. The burst is one second's worth. */
  constructor(qps?: number) {
    this.#qps = qps || Infinity;
    this.#tokens = Math.max(1, this.#qps);
  }

  /** Returns nothing when the request may go at once, which spares the common case a promise. */
  admit(urgency: Urgency): Promise<void> | undefined {
    const lane = this.#lanes.find((each) => each.urgency === urgency || each.waiting.length > 0);
    if (lane?.waiting.length === 0 && this.#take(urgency)) return undefined;
    return new Promise((resolve) => {
      this.#lanes[LANES.indexOf(urgency)]?.waiting.push(resolve);
      this.#drain();
    });
  }

  /** Urgent requests ignore the pause: they are few, and an app is closed while they wait. */
  pause(ms: number): void {
    this.#pausedUntil = Math.max(this.#pausedUntil, performance.now() + ms);
  }

  releaseAll(): void {
    clearTimeout(this.#timer);
    for (const release of this.#lanes.flatMap(({ waiting }) => waiting.splice(0))) release();
  }

  #take(urgency: Urgency): boolean {
    const now = performance.now();
    if (!urgency && now < this.#pausedUntil) return false;
    if (this.#qps === Infinity) return true;
    const earned = ((now - this.#filledAt) / 1000) * this.#qps;
    this.#tokens = Math.min(Math.max(1, this.#qps), this.#tokens + earned);
    this.#filledAt = now;
    if (this.#tokens < 1) return false;
    this.#tokens--;
    return true;
  }

  #drain(): void {
    clearTimeout(this.#timer);
    for (const { urgency, waiting } of this.#lanes) {
      while (waiting.length > 0 && this.#take(urgency)) waiting.shift()?.();
      if (waiting.length === 0) continue;
      const untilToken = this.#tokens >= 1 ? 0 : ((1 - this.#tokens) / this.#qps) * 1000;
      const untilResume = urgency ? 0 : this.#pausedUntil - performance.now();
      this.#timer = setTimeout(() => this.#drain(), Math.max(1, untilToken, untilResume));
      return;
    }
  }
}
