export const SECOND = 1_000_000_000n;
export const MINUTE = 60n * SECOND;
export const HOUR = 60n * MINUTE;

const UNITS: Record<string, bigint> = {
  ns: 1n,
  us: 1000n,
  µs: 1000n,
  μs: 1000n,
  ms: 1_000_000n,
  s: SECOND,
  m: MINUTE,
  h: HOUR,
};
const PART = /(?=\.?\d)(\d{0,30})(?:\.(\d{0,30}))?(ns|us|µs|μs|ms|s|m|h)/gy;

/** Nanoseconds, from a duration as Go writes it: 90s, -1.5h, 1h30m. Undefined for any other text. */
export function nanosOfDuration(text: string): bigint | undefined {
  const unsigned = text.replace(/^[-+]/, '');
  if (unsigned === '0') return 0n;
  let [nanos, read] = [0n, 0];
  for (const [part, whole = '', fraction = '', unit = ''] of unsigned.matchAll(PART)) {
    nanos += (BigInt(whole + fraction) * (UNITS[unit] ?? 0n)) / 10n ** BigInt(fraction.length);
    read += part.length;
  }
  if (read === 0 || read < unsigned.length) return undefined;
  return text.startsWith('-') ? -nanos : nanos;
}

/** `nanos` as a decimal number of `unit`, which is a power of ten, with no trailing zeros. */
export function inUnit(nanos: bigint, unit: bigint): string {
  if (nanos < 0n) return `-${inUnit(-nanos, unit)}`;
  const fraction = (unit + (nanos % unit)).toString().slice(1).replace(/0+$/, '');
  return `${nanos / unit}${fraction && '.'}${fraction}`;
}

/** As Go prints it, which is how an operator writes a duration back: 1m30s, 1h0m0s, 500ms. */
export function formatDuration(nanos: bigint): string {
  if (nanos < 0n) return `-${formatDuration(-nanos)}`;
  if (nanos === 0n) return '0s';
  if (nanos < 1000n) return `${nanos}ns`;
  if (nanos < 1_000_000n) return `${inUnit(nanos, 1000n)}µs`;
  if (nanos < SECOND) return `${inUnit(nanos, 1_000_000n)}ms`;
  const hours = nanos >= HOUR ? `${nanos / HOUR}h` : '';
  const minutes = nanos >= MINUTE ? `${(nanos % HOUR) / MINUTE}m` : '';
  return `${hours}${minutes}${inUnit(nanos % MINUTE, SECOND)}s`;
}
