import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../data/errors.ts';

const TIMEOUT_MS = 120_000;

/** Polls until `holds`. `what` is the statement that it checks. */
export async function until(what: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + TIMEOUT_MS;
  while (!(await holds())) {
    if (Date.now() > deadline)
      throw new UserError(`after ${TIMEOUT_MS / 1000} s it is still not true that: ${what}`);
    await sleep(200);
  }
}
