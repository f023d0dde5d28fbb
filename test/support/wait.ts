import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';

/** Generous, for slow machines. Lower it to see a failure sooner. */
const WAIT_MS = Number(process.env['SHADOWSHIFT_TEST_WAIT_MS'] ?? 90_000);

/**
 * Calls `check` until it neither throws nor returns `false`, and gives its result.
 * On timeout it throws the last failure, so a failed `expect` shows its own diff.
 */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeoutMs = WAIT_MS, intervalMs = 250 }: { timeoutMs?: number; intervalMs?: number } = {},
): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  const stillFalse = new Error(`still false after ${timeoutMs} ms: ${check.toString()}`);
  for (let pause = 20; ; pause *= 2) {
    try {
      const result = await check();
      if (result !== false) return result;
      throw stillFalse;
    } catch (error) {
      if (Date.now() >= deadline) throw error;
    }
    await sleep(Math.min(pause, intervalMs));
  }
}

/** Retrying `expect().rejects` would not do: among concurrent tests, vitest may charge a failed try to another test. */
export function untilRefused(request: () => Promise<unknown>, message: string | RegExp = '') {
  return eventually(async () => expect(await request().then(() => undefined, String)).toMatch(message));
}
