import { waitFor } from '../../kube/wait.ts';

/** For this long after a scan has ended, the watches are trusted to show what has changed since. */
export const FRESH_MS = 10_000;

/** Ends a reconcile that needs a scan. Its app is woken once there is one, and holds no worker meanwhile. */
export class ScanPending extends Error {}

export type ScanOptions<Scope, Result> = {
  scan(scopes: ReadonlySet<Scope>): Promise<Result>;
  /** How long a scan may be put off while `isBusy`, so that the apps that are about to ask can share it. */
  gatherMs(): number;
  isBusy(): boolean;
  wake(app: string): void;
};

type Served<Scope, Result> = { scopes: ReadonlySet<Scope>; result: Promise<Result>; endedAt: number };

function isFresh({ endedAt }: { endedAt: number }): boolean {
  return performance.now() - endedAt < FRESH_MS;
}

/** Runs one scan at a time, for all apps that wait. An app only ever gets one that began after it asked. */
export class SharedScan<Scope, Result> {
  readonly #options: ScanOptions<Scope, Result>;
  readonly #stopping = new AbortController();
  readonly #served = new Map<string, Served<Scope, Result>>();
  #waiting = new Map<string, readonly Scope[]>();
  #inScan = new Map<string, readonly Scope[]>();
  #isRunning = false;
  #expiry: NodeJS.Timeout | undefined;

  constructor(options: ScanOptions<Scope, Result>) {
    this.#options = options;
  }

  /** Whether no app is waiting. */
  get isIdle(): boolean {
    return this.#waiting.size + this.#inScan.size === 0;
  }

  /** Rejects as the scan did, or with `ScanPending`. */
  async resultFor(app: string, scopes: readonly Scope[]): Promise<Result> {
    const served = this.#served.get(app);
    if (served && isFresh(served) && scopes.every((scope) => served.scopes.has(scope))) return served.result;
    throw this.#enlist(app, scopes);
  }

  /** For an app that needs more than its scan, if it has one, has found out. Rejects as that did, or with `ScanPending`. */
  async askAgain(app: string, scopes: readonly Scope[]): Promise<never> {
    await this.#served.get(app)?.result;
    throw this.#enlist(app, scopes);
  }

  /** Call when a reconcile has ended in any other way: the app's next need calls for a new scan. */
  forget(app: string): void {
    for (const apps of [this.#waiting, this.#inScan, this.#served]) apps.delete(app);
    void this.#runIfDue();
  }

  stop(): void {
    this.#stopping.abort();
    clearTimeout(this.#expiry);
  }

  #enlist(app: string, scopes: readonly Scope[]): ScanPending {
    this.#served.delete(app);
    if (!this.#inScan.has(app)) this.#waiting.set(app, scopes);
    void this.#runIfDue();
    return new ScanPending();
  }

  /** While apps still use a scan, the next would only take their share of the rate limit. */
  async #runIfDue(): Promise<void> {
    if (this.#isRunning || this.#waiting.size === 0 || [...this.#served.values()].some(isFresh)) return;
    const { signal } = this.#stopping;
    const options = this.#options;
    this.#isRunning = true;
    await waitFor(() => !options.isBusy(), { timeoutMs: options.gatherMs(), intervalMs: 10, signal });
    if (signal.aborted) return;
    [this.#inScan, this.#waiting] = [this.#waiting, new Map<string, readonly Scope[]>()];
    const scopes = new Set([...this.#inScan.values()].flat());
    const result = this.#inScan.size > 0 ? options.scan(scopes) : undefined;
    await Promise.allSettled([result]);
    const apps = [...this.#inScan.keys()];
    this.#inScan.clear();
    if (result) for (const app of apps) this.#served.set(app, { scopes, result, endedAt: performance.now() });
    this.#isRunning = false;
    for (const app of apps) options.wake(app);
    clearTimeout(this.#expiry);
    // A timer may fire a little early.
    this.#expiry = setTimeout(() => void this.#runIfDue(), FRESH_MS + 100).unref();
    void this.#runIfDue();
  }
}
