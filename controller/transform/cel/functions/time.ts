import QuickLRU from 'quick-lru';
import { formatDuration, HOUR, inUnit, MINUTE, nanosOfDuration, SECOND } from '../../../data/duration.ts';
import { formatTimestamp, nanosOfTimestamp, splitTimestamp } from '../../../data/timestamp.ts';
import { current } from '../evaluation.ts';
import { Opaque } from '../values.ts';
import type { Extension, Functions } from './types.ts';
import { strictly } from './types.ts';

// cel-js has both types, but holds them in milliseconds, and reads time zones through the host's own.

const FIRST_INSTANT = -62_135_596_800n * SECOND;
const LAST_INSTANT = 253_402_300_800n * SECOND - 1n;
const DAY_MS = 86_400_000;

export class Duration extends Opaque {
  readonly identity: bigint;

  constructor(nanos: bigint) {
    super();
    if (BigInt.asIntN(64, nanos) !== nanos) throw new Error('the duration is out of range');
    this.identity = nanos;
  }

  toString(): string {
    return `${inUnit(this.identity, SECOND)}s`;
  }
}

export class Timestamp extends Opaque {
  readonly identity: bigint;
  /** As it was written. It shows in the text, and nowhere else. */
  readonly zone: string;

  constructor(nanos: bigint, zone = 'Z') {
    super();
    if (nanos < FIRST_INSTANT || nanos > LAST_INSTANT) throw new Error('the timestamp is out of range');
    this.identity = nanos;
    this.zone = zone;
  }

  plus(nanos: bigint): Timestamp {
    return new Timestamp(this.identity + nanos, this.zone);
  }

  toString(): string {
    return formatTimestamp(this.identity, this.zone);
  }
}

const durationNanos = strictly('a duration, such as 90s or 1h30m', nanosOfDuration);
const timestampNanos = strictly('a timestamp, such as 2024-01-31T12:00:00Z', nanosOfTimestamp);
const zones = new QuickLRU<string, Intl.DateTimeFormat>({ maxSize: 32 });

function offsetName(zone: string, instant: number): string {
  let format = zones.get(zone);
  if (!format) {
    format = new Intl.DateTimeFormat('en-US', { timeZone: zone || 'UTC', timeZoneName: 'longOffset' });
    zones.set(zone, format);
  }
  current.budget.spend(8);
  return format.format(instant).split('GMT')[1] ?? '';
}

/** A Date whose UTC fields are those of the clock in a zone, given as Europe/Paris or as +01:00. */
function clockIn({ identity }: Timestamp, zone: string): Date {
  const [seconds, nanos] = splitTimestamp(identity);
  const instant = Number(seconds) * 1000 + Number(nanos / 1_000_000n);
  const offset = /^[-+]?\d\d?:\d\d$/.test(zone) ? zone : offsetName(zone, instant);
  const [hours = 0, minutes = 0, rest = 0] = offset.split(':').map((part) => Math.abs(Number(part)));
  return new Date(instant + (offset.startsWith('-') ? -1000 : 1000) * (hours * 3600 + minutes * 60 + rest));
}

const CLOCK_FIELDS: Record<string, (clock: Date) => number> = {
  getFullYear: (clock) => clock.getUTCFullYear(),
  getMonth: (clock) => clock.getUTCMonth(),
  getDate: (clock) => clock.getUTCDate(),
  getDayOfMonth: (clock) => clock.getUTCDate() - 1,
  getDayOfWeek: (clock) => clock.getUTCDay(),
  getDayOfYear: (clock) => (clock.getTime() - new Date(clock).setUTCMonth(0, 1)) / DAY_MS,
  getHours: (clock) => clock.getUTCHours(),
  getMinutes: (clock) => clock.getUTCMinutes(),
  getSeconds: (clock) => clock.getUTCSeconds(),
  getMilliseconds: (clock) => clock.getUTCMilliseconds(),
};

function clockFunctions(): Functions {
  const functions: Functions = {};
  for (const [name, read] of Object.entries(CLOCK_FIELDS)) {
    const handler = (time: Timestamp, zone = '00:00'): bigint => BigInt(read(clockIn(time, zone)));
    functions[`Timestamp.${name}(): int`] = handler;
    functions[`Timestamp.${name}(string): int`] = handler;
  }
  return functions;
}

type Time = Duration | Timestamp;

const ordering = (type: string): Functions => ({
  [`${type} < ${type}`]: (a: Time, b: Time) => a.identity < b.identity,
  [`${type} <= ${type}`]: (a: Time, b: Time) => a.identity <= b.identity,
  [`${type} > ${type}`]: (a: Time, b: Time) => a.identity > b.identity,
  [`${type} >= ${type}`]: (a: Time, b: Time) => a.identity >= b.identity,
});

export const time: Extension = {
  types: { Duration, Timestamp },
  functions: {
    'duration(string): Duration': (text: string) => new Duration(durationNanos(text)),
    'duration(Duration): Duration': (duration: Duration) => duration,
    'timestamp(string): Timestamp': (text: string) =>
      new Timestamp(timestampNanos(text), /[-+](?!00:00)\d\d:\d\d$/.exec(text)?.[0]),
    'timestamp(int): Timestamp': (seconds: bigint) => new Timestamp(seconds * SECOND),
    'timestamp(Timestamp): Timestamp': (timestamp: Timestamp) => timestamp,
    'string(Duration): string': String,
    'string(Timestamp): string': String,
    'int(Duration): int': (duration: Duration) => duration.identity,
    'int(Timestamp): int': (timestamp: Timestamp) => splitTimestamp(timestamp.identity)[0],
    'Duration.canonical(): string': (duration: Duration) => formatDuration(duration.identity),
    'Duration.getHours(): int': (duration: Duration) => duration.identity / HOUR,
    'Duration.getMinutes(): int': (duration: Duration) => duration.identity / MINUTE,
    'Duration.getSeconds(): int': (duration: Duration) => duration.identity / SECOND,
    'Duration.getMilliseconds(): int': (duration: Duration) => duration.identity / 1_000_000n,
    ...clockFunctions(),
  },
  operators: {
    'Duration + Duration': (a: Duration, b: Duration) => new Duration(a.identity + b.identity),
    'Duration - Duration': (a: Duration, b: Duration) => new Duration(a.identity - b.identity),
    'Timestamp + Duration': (a: Timestamp, b: Duration) => a.plus(b.identity),
    'Duration + Timestamp: Timestamp': (a: Duration, b: Timestamp) => b.plus(a.identity),
    'Timestamp - Duration': (a: Timestamp, b: Duration) => a.plus(-b.identity),
    'Timestamp - Timestamp: Duration': (a: Timestamp, b: Timestamp) => new Duration(a.identity - b.identity),
    ...ordering('Duration'),
    ...ordering('Timestamp'),
  },
};
