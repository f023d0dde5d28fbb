import { UserError } from '../data/errors.ts';
import { sleep } from './backoff.ts';

export type WaitOptions = {
  /** 30 s by default. It may be Infinity. */
  timeoutMs?: number;
  /** 100 ms by default. */
  intervalMs?: number | (() => number);
  /** Ends the wait as a timeout does. */
  signal?: AbortSignal;
  /** Whenever its value changes, the time starts again. */
  progress?: () => number | string;
};

type Check<T> = () => T | false | undefined | Promise<T | false | undefined>;

const TIMEOUT_MS = 30_000;

/**
 * Polls until `check` gives something other than false or undefined, and returns that; undefined on a timeout.
 * It checks at least once, and what `check` throws ends the wait.
 *
 * Not p-wait-for, which leaves a listener on the signal for each poll and cannot extend its timeout.
 */
export async function waitFor<T>(check: Check<T>, options: WaitOptions = {}): Promise<T | undefined> {
  const { timeoutMs = TIMEOUT_MS, intervalMs = 100, signal, progress } = options;
  let since = Date.now();
  let last: number | string | undefined;
  for (;;) {
    const result = await check();
    if (result !== false && result !== undefined) return result;
    const now = progress?.();
    if (now !== last) [last, since] = [now, Date.now()];
    if (signal?.aborted || Date.now() - since >= timeoutMs) return undefined;
    await sleep(typeof intervalMs === 'number' ? intervalMs : intervalMs(), signal);
  }
}

/** `waitFor`, with a timeout as an error: "gave up waiting for `what`". */
export async function waitOrFail<T>(what: string, check: Check<T>, options: WaitOptions = {}): Promise<T> {
  const result = await waitFor(check, options);
  if (result !== undefined) return result;
  throw new UserError(`gave up waiting for ${what} after ${(options.timeoutMs ?? TIMEOUT_MS) / 1000} s`);
}
