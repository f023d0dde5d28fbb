import { Optional } from '@marcbachmann/cel-js';
import type { Json, JsonObject } from '../../data/json.ts';
import { isObject, keysOf, setOwn } from '../../data/json.ts';

export type CelMap = Map<unknown, unknown>;

/** A value of a type that JSON lacks, such as a duration. In a result it becomes its text. */
export abstract class Opaque {
  /** The same for equal values of one type. */
  abstract get identity(): string | bigint;
  abstract toString(): string;
}

export function isList(value: unknown): value is unknown[] {
  return Array.isArray(value);
}

export function isMap(value: unknown): value is CelMap {
  return value instanceof Map;
}

/** Whole numbers become ints, and objects become Maps, in which any key is data. */
export function toCel(value: Json | undefined): unknown {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (Array.isArray(value)) return value.map(toCel);
  if (!isObject(value)) return value;
  const map: CelMap = new Map();
  for (const key of keysOf(value)) map.set(key, toCel(value[key]));
  return map;
}

/** The value of an optional, undefined for an empty one, and any other value as it is. */
export function unwrap(value: unknown): unknown {
  if (!(value instanceof Optional)) return value;
  return value.hasValue() ? unwrap(value.value()) : undefined;
}

export function optionalOf(value: unknown): Optional {
  return value === undefined ? Optional.none() : Optional.of(value);
}

/** An int, a uint or a double as a primitive, and undefined for any other value. */
export function numberOf(value: unknown): bigint | number | undefined {
  const primitive: unknown = typeof value === 'object' ? value?.valueOf() : value;
  return typeof primitive === 'bigint' || typeof primitive === 'number' ? primitive : undefined;
}

function objectFromCel(map: CelMap): JsonObject {
  const object: JsonObject = {};
  for (const [key, item] of map) {
    if (typeof key !== 'string') throw new Error('a map in the result has a key that is not a string');
    const json = fromCel(item);
    if (json !== undefined) setOwn(object, key, json);
  }
  return object;
}

export function fromCel(result: unknown): Json | undefined {
  const value = unwrap(result);
  if (value === undefined || value === null || typeof value === 'string' || typeof value === 'boolean') {
    return value;
  }
  if (typeof value === 'bigint') {
    if (BigInt.asIntN(64, value) !== value) throw new Error('the result does not fit an int64');
    return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  }
  if (typeof value === 'number') {
    if (!Number.isFinite(value)) throw new Error(`the result holds ${value}, which JSON cannot`);
    return value;
  }
  if (isList(value)) return value.map(fromCel).filter((item) => item !== undefined);
  if (isMap(value)) return objectFromCel(value);
  if (value instanceof Opaque) return value.toString();
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  const primitive: unknown = value.valueOf();
  if (typeof primitive === 'bigint') return fromCel(primitive);
  throw new Error('the result holds a value that JSON cannot, such as a type');
}
