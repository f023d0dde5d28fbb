import { nanosOfDuration } from '../data/duration.ts';
import { UserError } from '../data/errors.ts';
import { truncate } from '../data/text.ts';

/** Node's timers fire at once when given more than about 596 hours. */
const MAX_HOURS = 576;

/** Milliseconds, from a duration as kubectl writes it: 90s, 5m, 1h30m. */
export function parseDuration(text: string): number {
  const nanos = nanosOfDuration(text);
  const quoted = JSON.stringify(truncate(text, 40));
  if (nanos === undefined || nanos < 0n) {
    throw new UserError(`${quoted} is not a duration; give a number and a unit, such as 90s, 5m or 1h30m`);
  }
  const ms = Number(nanos) / 1e6;
  if (ms > MAX_HOURS * 3_600_000) throw new UserError(`${quoted} is too long; give at most ${MAX_HOURS}h`);
  return Math.round(ms);
}
