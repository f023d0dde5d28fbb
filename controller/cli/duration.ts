import { UserError } from '../data/errors.ts';
import { truncate } from '../data/text.ts';

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const PART = /(\d+(?:\.\d+)?)(ms|s|m|h)/gy;
/** Node's timers fire at once when given more than about 596 hours. */
const MAX_HOURS = 576;

/** Milliseconds, from a duration as kubectl writes it: 90s, 5m, 1h30m. */
export function parseDuration(text: string): number {
  if (text === '0') return 0;
  const parts = [...text.matchAll(PART)];
  const quoted = JSON.stringify(truncate(text, 40));
  if (text === '' || parts.map(([part]) => part).join('') !== text) {
    throw new UserError(`${quoted} is not a duration; give a number and a unit, such as 90s, 5m or 1h30m`);
  }
  const ms = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
  if (ms > MAX_HOURS * 3_600_000) throw new UserError(`${quoted} is too long; give at most ${MAX_HOURS}h`);
  return Math.round(ms);
}
