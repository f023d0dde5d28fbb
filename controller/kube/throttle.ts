/** Decides when a request may leave: a token bucket with an urgent lane, and a pause for all after a 429. */
export class Throttle {
  readonly #qps: number;
  readonly #urgent: (() => void)[] = [];
  readonly #normal: (() => void)[] = [];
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
  admit(urgent: boolean): Promise<void> | undefined {
    const ahead = this.#urgent.length + (urgent ? 0 : this.#normal.length);
    if (ahead === 0 && this.#take(urgent)) return undefined;
    return new Promise((resolve) => {
      (urgent ? this.#urgent : this.#normal).push(resolve);
      this.#drain();
    });
  }

  /** Urgent requests ignore the pause: they are few, and an app is closed while they wait. */
  pause(ms: number): void {
    this.#pausedUntil = Math.max(this.#pausedUntil, performance.now() + ms);
  }

  releaseAll(): void {
    clearTimeout(this.#timer);
    for (const release of [...this.#urgent.splice(0), ...this.#normal.splice(0)]) release();
  }

  #take(urgent: boolean): boolean {
    const now = performance.now();
    if (!urgent && now < this.#pausedUntil) return false;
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
    while (this.#urgent.length > 0 && this.#take(true)) this.#urgent.shift()?.();
    while (this.#urgent.length === 0 && this.#normal.length > 0 && this.#take(false))
      this.#normal.shift()?.();
    if (this.#urgent.length + this.#normal.length === 0) return;
    const untilToken = this.#tokens >= 1 ? 0 : ((1 - this.#tokens) / this.#qps) * 1000;
    const untilResume = this.#urgent.length > 0 ? 0 : this.#pausedUntil - performance.now();
    this.#timer = setTimeout(() => this.#drain(), Math.max(1, untilToken, untilResume));
  }
}
