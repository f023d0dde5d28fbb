import { truncate } from '../../../data/text.ts';
import type { Opaque } from '../values.ts';

/** Handlers by signature, such as `string.charAt(int): string`. */
export type Functions = Record<string, (...values: never[]) => unknown>;

/** One part of the library. */
export type Extension = {
  types?: Record<string, new (...values: never[]) => Opaque>;
  /** Where one has the name of a function of cel-js, it replaces all overloads of that. */
  functions: Functions;
  operators?: Functions;
};

/** Turns a parser that gives undefined for bad text into one that fails with a reason. */
export function strictly<T>(what: string, parse: (text: string) => T | undefined): (text: string) => T {
  return (text) => {
    const value = parse(text);
    if (value === undefined) throw new Error(`${JSON.stringify(truncate(text, 60))} is not ${what}`);
    return value;
  };
}

/** The three methods by which Kubernetes orders quantities and versions. */
export function comparisons<T>(type: string, compare: (a: T, b: T) => number): Functions {
  return {
    [`${type}.compareTo(${type}): int`]: (a: T, b: T) => BigInt(compare(a, b)),
    [`${type}.isGreaterThan(${type}): bool`]: (a: T, b: T) => compare(a, b) > 0,
    [`${type}.isLessThan(${type}): bool`]: (a: T, b: T) => compare(a, b) < 0,
  };
}
