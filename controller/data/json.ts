import { hash } from 'node:crypto';
import { parse as tokenize } from 'lossless-json';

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

function hasUnsafeInteger(value: Json | undefined): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (typeof value !== 'object' || value === null) return false;
  return (Array.isArray(value) ? value : Object.values(value)).some(hasUnsafeInteger);
}

/** A number as the API server holds it: an int64 where it fits, and otherwise a double. */
export function parseNumber(digits: string): number | bigint {
  const rounded = Number(digits);
  if (Number.isSafeInteger(rounded) || !/^-?\d+$/.test(digits)) return rounded;
  const exact = BigInt(digits);
  return BigInt.asIntN(64, exact) === exact ? exact : rounded;
}

const STRING_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?/g;

function withoutKeyPrefix(value: Json | undefined): Json {
  if (Array.isArray(value)) return value.map(withoutKeyPrefix);
  if (!isObject(value)) return value ?? null;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key.slice(1), withoutKeyPrefix(item)]),
  );
}

export function parseJson(text: string): Json {
  const value = JSON.parse(text) as Json;
  if (!hasUnsafeInteger(value)) return value;
  // lossless-json assigns keys directly and would swallow `__proto__`, so every key gets a prefix.
  const prefixed = text.replace(STRING_TOKEN, (token, colon) => (colon ? `"_${token.slice(1)}` : token));
  return withoutKeyPrefix(tokenize(prefixed, null, parseNumber) as Json);
}

function write(value: Json | undefined, sorted: boolean, indent: string, margin: string): string {
  if (typeof value === 'bigint') return value.toString();
  if (typeof value !== 'object' || value === null) return JSON.stringify(value ?? null);
  const inner = indent && margin + indent;
  const wrap = (open: string, parts: string[], close: string): string =>
    parts.length === 0 ? open + close : open + inner + parts.join(`,${inner}`) + (indent && margin) + close;
  if (Array.isArray(value)) {
    const items = value.map((item) => write(item, sorted, indent, inner));
    return wrap('[', items, ']');
  }
  const members = (sorted ? keysOf(value).sort() : keysOf(value)).map(
    (key) => `${JSON.stringify(key)}:${indent && ' '}${write(value[key], sorted, indent, inner)}`,
  );
  return wrap('{', members, '}');
}

export function stringifyJson(value: Json, indent = 0): string {
  try {
    return JSON.stringify(value, null, indent);
  } catch {
    // The native writer refuses bigints, which are rare enough to pay for a second attempt.
    return write(value, false, ' '.repeat(indent), '\n');
  }
}

/** One text for equal values, whatever their key order. */
export function canonicalJson(value: Json | undefined): string {
  return write(value, true, '', '');
}

export function digest(value: Json | undefined, length = 16): string {
  return hash('sha256', canonicalJson(value)).slice(0, length);
}
