import { setTimeout as delay } from 'node:timers/promises';

/** 100 ms after the first failure, doubling up to `limitMs`. Jitter keeps failures from retrying in step. */
export function backoffMs(failures: number, limitMs = 30_000): number {
  return Math.min(limitMs, 100 * 2 ** (failures - 1) * (1 + Math.random() / 4));
}

/** Sleeps, but wakes early and quietly once `signal` aborts. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(ms, undefined, { signal }).catch(() => undefined);
}
