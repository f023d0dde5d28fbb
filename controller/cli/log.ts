import type { Logger } from 'pino';
import { pino } from 'pino';

/** JSON lines on standard output, for the commands that run as servers. */
export function createLog(level = 'info'): Logger {
  return pino({
    level,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
  });
}
