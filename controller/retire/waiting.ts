import { UserError } from '../data/errors.ts';
import { sleep } from '../kube/backoff.ts';

const POLL_MS = 100;
const PATIENCE_MS = 30_000;

export async function holdsWithin(ms: number, holds: () => Promise<boolean>): Promise<boolean> {
  for (const deadline = Date.now() + ms; !(await holds()); await sleep(POLL_MS)) {
    if (Date.now() > deadline) return false;
  }
  return true;
}

export async function waitUntil(what: string, holds: () => Promise<boolean>): Promise<void> {
  if (await holdsWithin(PATIENCE_MS, holds)) return;
  throw new UserError(`gave up waiting for ${what} after ${PATIENCE_MS / 1000} s`);
}

/** Tries again for a while, for as long as the failure is one that may pass. */
export async function retrying<T>(mayPass: (error: unknown) => boolean, task: () => Promise<T>): Promise<T> {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(POLL_MS)) {
    try {
      return await task();
    } catch (error) {
      if (!mayPass(error) || Date.now() > deadline) throw error;
    }
  }
}
