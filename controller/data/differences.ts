import type { Json } from './json.ts';
import { equal, isObject } from './json.ts';
import type { FieldPath } from './path.ts';
import { childKeys, childOf } from './path.ts';

export type Difference = { path: FieldPath; expected?: Json; actual?: Json };

/** The deepest fields at which two values differ. Lists of unequal length differ as a whole. */
export function differences(
  expected: Json | undefined,
  actual: Json | undefined,
  at: FieldPath = [],
): Difference[] {
  if (equal(expected, actual)) return [];
  const sameShape = Array.isArray(expected)
    ? Array.isArray(actual) && expected.length === actual.length
    : isObject(expected) && isObject(actual);
  if (!sameShape) return [{ path: at, expected, actual }];
  return [...new Set([...childKeys(expected), ...childKeys(actual)])].flatMap((key) =>
    differences(childOf(expected, key), childOf(actual, key), [...at, key]),
  );
}
