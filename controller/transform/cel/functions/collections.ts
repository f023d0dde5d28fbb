import { canonicalJson } from '../../../data/json.ts';
import { current } from '../evaluation.ts';
import type { CelMap } from '../values.ts';
import { fromCel, isList, isMap, optionalOf, unwrap } from '../values.ts';
import { add, compare, includes, same } from './operators.ts';
import type { Extension } from './types.ts';

function entries(collection: unknown): unknown[][] {
  if (isMap(collection)) return [...collection];
  if (isList(collection)) return collection.map((item, index) => [BigInt(index), item]);
  throw new Error('a comprehension needs a list or a map');
}

function mapOf(pairs: unknown[][]): CelMap {
  const map: CelMap = new Map();
  for (const [key, value] of pairs) {
    if (map.has(key)) throw new Error(`the key ${canonicalJson(fromCel(key))} occurs twice in a map`);
    if (unwrap(value) !== undefined) map.set(key, unwrap(value));
  }
  return map;
}

function has(wrapped: unknown, key: string): boolean {
  const value = unwrap(wrapped);
  return isMap(value) && value.has(key);
}

function range(size: bigint): bigint[] {
  current.budget.spend(Math.max(0, Number(size)));
  return Array.from({ length: Number(size) }, (_, index) => BigInt(index));
}

function slice(list: unknown[], start: bigint, end: bigint): unknown[] {
  if (start < 0n || start > end || end > list.length) throw new Error('slice is out of range');
  return list.slice(Number(start), Number(end));
}

function flatten(list: unknown[], depth = 1n): unknown[] {
  if (depth < 0n) throw new Error('flatten needs a depth of 0 or more');
  return list.flat(Number(depth));
}

function extreme(list: unknown[], sign: number): unknown {
  if (list.length === 0) throw new Error('an empty list has no min or max');
  return list.reduce((best, item) => (compare(item, best) === sign ? item : best));
}

function distinct(list: unknown[]): unknown[] {
  const kept: unknown[] = [];
  for (const item of list) if (!includes(kept, item)) kept.push(item);
  return kept;
}

const containsAll = (list: unknown[], items: unknown[]): boolean =>
  items.every((item) => includes(list, item));

export const collections: Extension = {
  functions: {
    'syntax_has(dyn, string): bool': has,
    'syntax_entries(dyn): list<dyn>': entries,
    'syntax_map(dyn): dyn': mapOf,
    'syntax_union(dyn): dyn': (maps: unknown[]) => mapOf(maps.flatMap(entries)),
    'syntax_sortByKey(dyn): list<dyn>': (pairs: unknown[][]) =>
      pairs.toSorted((a, b) => compare(a[0], b[0])).map((pair) => pair[1]),
    'syntax_store(dyn, dyn): bool': (cell: unknown[], value: unknown) => cell.fill(value).length > 0,
    'lists_range(int): list<int>': range,
    'sets_contains(list, list): bool': containsAll,
    'sets_equivalent(list, list): bool': (a: unknown[], b: unknown[]) =>
      containsAll(a, b) && containsAll(b, a),
    'sets_intersects(list, list): bool': (a: unknown[], b: unknown[]) => a.some((item) => includes(b, item)),
    'list.indexOf(dyn): int': (list: unknown[], value: unknown) =>
      BigInt(list.findIndex((item) => same(item, value))),
    'list.lastIndexOf(dyn): int': (list: unknown[], value: unknown) =>
      BigInt(list.findLastIndex((item) => same(item, value))),
    'list.slice(int, int): list<dyn>': slice,
    'list.flatten(): list<dyn>': flatten,
    'list.flatten(int): list<dyn>': flatten,
    'list.distinct(): list<dyn>': distinct,
    'list.reverse(): list<dyn>': (list: unknown[]) => list.toReversed(),
    'list.sort(): list<dyn>': (list: unknown[]) => list.toSorted(compare),
    'list.isSorted(): bool': (list: unknown[]) =>
      list.slice(1).every((item, i) => compare(list[i], item) <= 0),
    'list.sum(): dyn': (list: unknown[]) => (list.length === 0 ? 0n : list.reduce(add)),
    'list.min(): dyn': (list: unknown[]) => extreme(list, -1),
    'list.max(): dyn': (list: unknown[]) => extreme(list, 1),
    'list.first(): optional<dyn>': (list: unknown[]) => optionalOf(list[0]),
    'list.last(): optional<dyn>': (list: unknown[]) => optionalOf(list.at(-1)),
    'map.merge(map): dyn': (map: CelMap, other: CelMap) => new Map([...map, ...other]),
  },
};
