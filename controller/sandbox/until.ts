import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../data/errors.ts';

const TIMEOUT_MS = 120_000;

/** Polls until `holds`, which checks the statement `what`. Whenever `progress` changes, the time starts again. */
export async function until(
  what: string,
  holds: () => boolean | Promise<boolean>,
  progress = (): number => 0,
): Promise<void> {
  let [last, deadline] = [-1, 0];
  while (!(await holds())) {
    const now = progress();
    if (now !== last) [last, deadline] = [now, Date.now() + TIMEOUT_MS];
    if (Date.now() > deadline)
      throw new UserError(`after ${TIMEOUT_MS / 1000} s it is still not true that: ${what}`);
    await sleep(200);
  }
}
