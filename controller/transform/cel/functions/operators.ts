import { Environment, Optional } from '@marcbachmann/cel-js';
import { current } from '../evaluation.ts';
import { isList, isMap, numberOf, Opaque, unwrap } from '../values.ts';
import { time } from './time.ts';
import { extend } from './extend.ts';
import type { Extension } from './types.ts';

// cel-js takes a list's type from its first element, which is wrong for JSON. So `+`, `==` and `in` are ours.

const scalars = extend(new Environment({ unlistedVariablesAreDyn: true }), time);

function scalarOperator(operator: string): (a: unknown, b: unknown) => unknown {
  const evaluate = scalars.parse(`a ${operator} b`);
  return (a, b) => evaluate({ a, b }) as unknown;
}

const [addScalars, lessThan] = [scalarOperator('+'), scalarOperator('<')];

export function add(a: unknown, b: unknown): unknown {
  return isList(a) && isList(b) ? a.concat(b) : addScalars(a, b);
}

export function same(left: unknown, right: unknown): boolean {
  const [a, b] = [unwrap(left), unwrap(right)];
  if (a === b) return true;
  if (isList(a)) return isList(b) && a.length === b.length && a.every((item, i) => same(item, b[i]));
  if (isMap(a)) return isMap(b) && a.size === b.size && [...a].every(([key, item]) => same(item, b.get(key)));
  if (a instanceof Opaque)
    return b instanceof Opaque && a.constructor === b.constructor && a.identity === b.identity;
  if (a instanceof Uint8Array) return b instanceof Uint8Array && Buffer.compare(a, b) === 0;
  const [x, y] = [numberOf(a), numberOf(b)];
  // oxlint-disable-next-line eqeqeq -- it compares a bigint with a number exactly
  return x !== undefined && x == y;
}

export function includes(collection: unknown, value: unknown): boolean {
  if (isMap(collection)) return collection.has(value);
  if (!isList(collection)) throw new Error('the right side of "in" is neither a list nor a map');
  current.budget.spend(collection.length / 64);
  return collection.some((item) => same(item, value));
}

export function compare(a: unknown, b: unknown): number {
  current.budget.spend(1 / 8);
  if (a instanceof Uint8Array && b instanceof Uint8Array) return Buffer.compare(a, b);
  return lessThan(a, b) ? -1 : Number(lessThan(b, a));
}

function isZero(value: unknown): boolean {
  if (isList(value) || value instanceof Uint8Array) return value.length === 0;
  if (isMap(value)) return value.size === 0;
  return !(value instanceof Opaque ? value.identity : (numberOf(value) ?? value));
}

function presentValues(optionals: unknown[]): unknown[] {
  if (!optionals.every((item) => item instanceof Optional)) throw new Error('an optional is needed here');
  return optionals.filter((item) => item.hasValue()).map((item) => item.value() as unknown);
}

export const operators: Extension = {
  functions: {
    'syntax_add(dyn, dyn): dyn': add,
    'syntax_equal(dyn, dyn): bool': same,
    'syntax_in(dyn, dyn): bool': (value: unknown, collection: unknown) => includes(collection, value),
    'optional_none(): optional<dyn>': () => Optional.none(),
    'optional_ofNonZeroValue(dyn): optional<dyn>': (value: unknown) =>
      isZero(value) ? Optional.none() : Optional.of(value),
    'optional_unwrap(list): list<dyn>': presentValues,
    'list.unwrapOpt(): list<dyn>': presentValues,
  },
  operators: {
    'bytes < bytes': (a: Uint8Array, b: Uint8Array) => compare(a, b) < 0,
    'bytes <= bytes': (a: Uint8Array, b: Uint8Array) => compare(a, b) <= 0,
    'bytes > bytes': (a: Uint8Array, b: Uint8Array) => compare(a, b) > 0,
    'bytes >= bytes': (a: Uint8Array, b: Uint8Array) => compare(a, b) >= 0,
  },
};
