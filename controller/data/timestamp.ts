import { inUnit, SECOND } from './duration.ts';

const RFC_3339 = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[-+]\d\d:\d\d)$/;

/** Nanoseconds since 1970, from RFC 3339. Undefined for any other text. */
export function nanosOfTimestamp(text: string): bigint | undefined {
  const [, clock = '', fraction = '', zone] = RFC_3339.exec(text) ?? [];
  const milliseconds = Date.parse(`${clock}${zone}`);
  // Date takes the 31st of February for a day in March.
  if (Number.isNaN(milliseconds) || !new Date(`${clock}Z`).toISOString().startsWith(clock)) return undefined;
  return BigInt(milliseconds) * 1_000_000n + BigInt(fraction.slice(0, 9).padEnd(9, '0'));
}

/** The whole seconds since 1970, rounded down, and the nanoseconds after them. */
export function splitTimestamp(nanos: bigint): [seconds: bigint, nanos: bigint] {
  const rest = ((nanos % SECOND) + SECOND) % SECOND;
  return [(nanos - rest) / SECOND, rest];
}

/** RFC 3339, on the clock of a zone given as `Z` or `+01:00`. */
export function formatTimestamp(nanos: bigint, zone = 'Z'): string {
  const [seconds, rest] = splitTimestamp(nanos);
  const clock = new Date(Number(seconds) * 1000 - Date.parse(`1970-01-01T00:00:00${zone}`));
  return `${clock.toISOString().slice(0, -'.000Z'.length)}${inUnit(rest, SECOND).slice(1)}${zone}`;
}
