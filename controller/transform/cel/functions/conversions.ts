import { UnsignedInt } from '@marcbachmann/cel-js/evaluator';
import type { Extension } from './types.ts';
import { strictly } from './types.ts';

// cel-js converts as JavaScript does, for which '' is 0 and '0b1' is 1.

const DECIMAL = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
const NOT_FINITE = /^([-+]?inf(inity)?|nan)$/i;

const wholeNumber = strictly('a whole number', (text) =>
  /^[-+]?\d{1,99}$/.test(text) ? BigInt(text) : undefined,
);
const naturalNumber = strictly('a uint', (text) => (/^\d{1,99}$/.test(text) ? BigInt(text) : undefined));
const double = strictly('a number', (text) => {
  if (NOT_FINITE.test(text)) return Number(text.replace(/inf.*/i, 'Infinity'));
  return DECIMAL.test(text) && Number.isFinite(Number(text)) ? Number(text) : undefined;
});

export function int64(value: bigint): bigint {
  if (BigInt.asIntN(64, value) !== value) throw new Error(`integer overflow: ${value}`);
  return value;
}

/** The whole part of a double that lies strictly between the bounds. */
function truncated(value: number, below: number, above: number): bigint {
  if (value > below && value < above) return BigInt(Math.trunc(value));
  throw new Error(`integer overflow: ${value}`);
}

/** As Go's %g: an exponent of two digits or more, from a million up and below a ten-thousandth. */
function doubleText(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'NaN' : value > 0 ? '+Inf' : '-Inf';
  const size = Math.abs(value);
  if (size === 0 || (size >= 1e-4 && size < 1e6)) return String(value);
  return value.toExponential().replace(/(?<=e[-+])\d$/, '0$&');
}

const same = (value: unknown): unknown => value;

export const conversions: Extension = {
  functions: {
    'int(int): int': same,
    'int(uint): int': (value: UnsignedInt) => int64(value.value),
    'int(double): int': (value: number) => truncated(value, -(2 ** 63), 2 ** 63),
    'int(string): int': (text: string) => int64(wholeNumber(text)),
    'uint(uint): uint': same,
    'uint(int): uint': (value: bigint) => new UnsignedInt(value),
    'uint(double): uint': (value: number) => new UnsignedInt(truncated(value, -Number.MIN_VALUE, 2 ** 64)),
    'uint(string): uint': (text: string) => new UnsignedInt(naturalNumber(text)),
    'double(double): double': same,
    'double(int): double': Number,
    'double(uint): double': (value: UnsignedInt) => Number(value.value),
    'double(string): double': double,
    'string(string): string': same,
    'string(bool): string': String,
    'string(int): string': String,
    'string(uint): string': String,
    'string(double): string': doubleText,
    'string(bytes): string': (bytes: Uint8Array) =>
      new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes),
  },
};
