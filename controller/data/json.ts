import { hash, randomUUID } from 'node:crypto';

/** Integers that a double cannot hold are bigints; every other number is a number. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json | undefined };

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Reads a key without falling through to the prototype: `constructor` is legal data. */
export function getOwn<T>(object: Readonly<Record<string, T>> | undefined, key: string): T | undefined {
  return object !== undefined && Object.hasOwn(object, key) ? object[key] : undefined;
}

/** Writes a key as data, even `__proto__`. */
export function setOwn<T>(object: Record<string, T>, key: string, value: T): void {
  if (key !== '__proto__') object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

/** The keys that hold a value. An `undefined` member counts as absent everywhere. */
export function keysOf(object: JsonObject): string[] {
  return Object.keys(object).filter((key) => object[key] !== undefined);
}

export function clone<T extends Json | undefined>(value: T): T {
  if (Array.isArray(value)) return value.map(clone) as T;
  if (!isObject(value)) return value;
  const copy: JsonObject = {};
  for (const key of keysOf(value)) setOwn(copy, key, clone(value[key]));
  return copy as T;
}

export function equal(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, index) => equal(item, b[index]));
  }
  if (!isObject(a) || !isObject(b)) return false;
  const keys = keysOf(a);
  return keys.length === keysOf(b).length && keys.every((key) => equal(a[key], getOwn(b, key)));
}

/** Calls `visit` for every value inside `root`, until it gives true. No depth can overflow the stack. */
function someMember(
  root: Json,
  visit: (value: Json | undefined, holder: JsonObject, key: string) => boolean,
): boolean {
  const holders = [root as JsonObject];
  for (let holder = holders.pop(); holder !== undefined; holder = holders.pop()) {
    for (const key of Object.keys(holder)) {
      const value = holder[key];
      if (typeof value === 'object' && value !== null) holders.push(value as JsonObject);
      else if (visit(value, holder, key)) return true;
    }
  }
  return false;
}

const isUnsafe = (value: Json | undefined): boolean =>
  typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;

/** A number as the API server holds it: an int64 where it fits, and otherwise a double. */
export function parseNumber(digits: string): number | bigint {
  const rounded = Number(digits);
  if (Number.isSafeInteger(rounded) || !/^-?\d+$/.test(digits)) return rounded;
  const exact = BigInt(digits);
  return BigInt.asIntN(64, exact) === exact ? exact : rounded;
}

/** No shorter integer is rounded. */
const LONG_DIGITS = /\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/**
 * Keeps int64 values exact, at any depth. The lossless parsers on npm recurse, so where the native one has
 * rounded a number, it reads the text again with those numbers quoted.
 */
export function parseJson(text: string): Json {
  const rounded = JSON.parse(text) as Json;
  if (!LONG_DIGITS.test(text) || !someMember([rounded], isUnsafe)) return rounded;
  const tag = randomUUID();
  const quoted = text.replace(STRING_OR_NUMBER, (token) =>
    !token.startsWith('"') && isUnsafe(Number(token)) ? `"${tag}${token}"` : token,
  );
  const root: [Json] = [JSON.parse(quoted) as Json];
  someMember(root, (value, holder, key) => {
    if (typeof value === 'string' && value.startsWith(tag))
      setOwn<Json | undefined>(holder, key, parseNumber(value.slice(tag.length)));
    return false;
  });
  return root[0];
}

/** A list or an object that is being written. */
type Frame = { values: (Json | undefined)[]; keys: string[] | undefined; next: number };

function write(root: Json | undefined, sorted: boolean, indent: string): string {
  const open: Frame[] = [];
  const margin = (): string => indent && `\n${indent.repeat(open.length)}`;
  const begin = (value: Json | undefined): string => {
    if (typeof value === 'bigint') return value.toString();
    if (typeof value !== 'object' || value === null) return JSON.stringify(value ?? null);
    if (Array.isArray(value)) {
      open.push({ values: value, keys: undefined, next: 0 });
      return '[';
    }
    const keys = sorted ? keysOf(value).sort() : keysOf(value);
    open.push({ values: keys.map((key) => value[key]), keys, next: 0 });
    return '{';
  };
  let text = begin(root);
  for (let frame = open.at(-1); frame !== undefined; frame = open.at(-1)) {
    const { values, keys } = frame;
    const index = frame.next++;
    if (index === values.length) {
      open.pop();
      text += (index > 0 ? margin() : '') + (keys ? '}' : ']');
      continue;
    }
    text += (index > 0 ? ',' : '') + margin();
    if (keys) text += `${JSON.stringify(keys[index])}:${indent && ' '}`;
    text += begin(values[index]);
  }
  return text;
}

export function stringifyJson(value: Json, indent = 0): string {
  try {
    return JSON.stringify(value, null, indent);
  } catch {
    // The native writer refuses bigints and great depths, which are rare enough to pay for a second attempt.
    return write(value, false, ' '.repeat(indent));
  }
}

/** One text for equal values, whatever their key order. */
export function canonicalJson(value: Json | undefined): string {
  return write(value, true, '');
}

export function digest(value: Json | undefined, length = 16): string {
  return hash('sha256', canonicalJson(value)).slice(0, length);
}
