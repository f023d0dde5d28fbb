import { RE2JS } from '@bufbuild/re2';
import { Environment, Optional } from '@marcbachmann/cel-js';
import { canonicalJson } from '../../data/json.ts';
import { Budget } from './budget.ts';
import type { CelMap } from './values.ts';
import { fromCel, isList, isMap, unwrap } from './values.ts';

const MAX_PATTERN_LENGTH = 1024;
const MAX_CACHED_PATTERNS = 256;

let budget = new Budget();

/** Evaluation is synchronous, so the functions below can share one current budget. */
export function withBudget<T>(current: Budget, evaluate: () => T): T {
  budget = current;
  return evaluate();
}

const scalars = new Environment({ unlistedVariablesAreDyn: true });
const scalarOperator = (operator: string): ((a: unknown, b: unknown) => unknown) => {
  const evaluate = scalars.parse(`a ${operator} b`);
  return (a, b) => evaluate({ a, b }) as unknown;
};
const [addScalars, equalScalars, lessThan] = [scalarOperator('+'), scalarOperator('=='), scalarOperator('<')];

// cel-js takes a list's type from its first element, which is wrong for JSON: hence these three.
function add(a: unknown, b: unknown): unknown {
  return isList(a) && isList(b) ? a.concat(b) : addScalars(a, b);
}

function same(left: unknown, right: unknown): boolean {
  const [a, b] = [unwrap(left), unwrap(right)];
  if (a === b) return true;
  if (isList(a)) return isList(b) && a.length === b.length && a.every((item, i) => same(item, b[i]));
  if (isMap(a)) return isMap(b) && a.size === b.size && [...a].every(([key, item]) => same(item, b.get(key)));
  if (a === undefined || b === undefined || typeof a === 'string' || isList(b) || isMap(b)) return false;
  return (typeof a !== typeof b || typeof a === 'object') && equalScalars(a, b) === true;
}

function includes(collection: unknown, value: unknown): boolean {
  if (isMap(collection)) return collection.has(value);
  if (!isList(collection)) throw new Error('the right side of "in" is neither a list nor a map');
  budget.spend(collection.length / 64);
  return collection.some((item) => same(item, value));
}

function compare(a: unknown, b: unknown): number {
  budget.spend(1 / 8);
  return lessThan(a, b) ? -1 : Number(lessThan(b, a));
}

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

const patterns = new Map<string, RE2JS>();

export function compilePattern(pattern: string): RE2JS {
  if (pattern.length > MAX_PATTERN_LENGTH) {
    throw new Error(`a regular expression may have ${MAX_PATTERN_LENGTH} characters at most`);
  }
  if (patterns.size >= MAX_CACHED_PATTERNS) patterns.clear();
  const compiled = patterns.get(pattern) ?? new RE2JS(pattern);
  patterns.set(pattern, compiled);
  return compiled;
}

function matches(text: string, pattern: string): boolean {
  const compiled = compilePattern(pattern);
  budget.spend((text.length * compiled.re2().prog.numInst()) / 256);
  return compiled.test(text);
}

function join(parts: unknown[], separator = ''): string {
  if (!parts.every((part) => typeof part === 'string')) throw new Error('join needs a list of strings');
  budget.expect(parts.length * separator.length);
  return parts.join(separator);
}

function replace(text: string, old: string, replacement: string, limit = -1n): string {
  const parts = old === '' ? ['', ...Array.from(text), ''] : text.split(old);
  const replaced = limit < 0n ? parts.length : Number(limit) + 1;
  return [join(parts.slice(0, replaced), replacement), ...parts.slice(replaced)].join(old);
}

function format(template: string, values: unknown[]): string {
  let next = 0;
  return template.replace(
    /%(?:\.(\d{1,2}))?(.?)/g,
    (_clause, precision: string | undefined, verb: string) => {
      if (verb === '%') return '%';
      const value = values[next++];
      if (value === undefined) throw new Error('format has more clauses than values');
      if (verb === 's') return typeof value === 'string' ? value : canonicalJson(fromCel(value));
      if (verb === 'd' && typeof value === 'bigint') return value.toString();
      if (verb === 'f' && typeof value === 'number') return value.toFixed(Number(precision ?? 6));
      throw new Error('format takes %s, %d for an int and %f for a double');
    },
  );
}

function range(size: bigint): bigint[] {
  budget.spend(Math.max(0, Number(size)));
  return Array.from({ length: Number(size) }, (_, index) => BigInt(index));
}

function slice(list: unknown[], start: bigint, end: bigint): unknown[] {
  if (start < 0n || start > end || end > list.length) throw new Error('slice is out of range');
  return list.slice(Number(start), Number(end));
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
const optionalOf = (value: unknown): Optional => (value === undefined ? Optional.none() : Optional.of(value));

/** Names with a leading underscore are what rewrite.ts turns syntax and namespaced functions into. */
const FUNCTIONS: Record<string, (...values: never[]) => unknown> = {
  '_meter(A): A': (value: unknown) => budget.meter(value),
  '_add(dyn, dyn): dyn': add,
  '_equal(dyn, dyn): bool': same,
  '_in(dyn, dyn): bool': (value: unknown, collection: unknown) => includes(collection, value),
  '_has(dyn, string): bool': has,
  '_entries(dyn): list<dyn>': entries,
  '_map(dyn): dyn': mapOf,
  '_merge(dyn): dyn': (maps: unknown[]) => mapOf(maps.flatMap(entries)),
  '_sortByKey(dyn): list<dyn>': (pairs: unknown[][]) =>
    pairs.toSorted((a, b) => compare(a[0], b[0])).map((pair) => pair[1]),
  '_matches(string, string): bool': matches,
  'list._join(): string': join,
  'list._join(string): string': join,
  '_lists_range(int): list<int>': range,
  '_sets_contains(list, list): bool': containsAll,
  '_sets_equivalent(list, list): bool': (a: unknown[], b: unknown[]) =>
    containsAll(a, b) && containsAll(b, a),
  '_sets_intersects(list, list): bool': (a: unknown[], b: unknown[]) => a.some((item) => includes(b, item)),
  '_strings_quote(string): string': (text: string) => JSON.stringify(text),
  'string.replace(string, string): string': replace,
  'string.replace(string, string, int): string': replace,
  'string.charAt(int): string': (text: string, index: bigint) => Array.from(text)[Number(index)] ?? '',
  'string.format(list): string': format,
  'list.indexOf(dyn): int': (list: unknown[], value: unknown) =>
    BigInt(list.findIndex((item) => same(item, value))),
  'list.lastIndexOf(dyn): int': (list: unknown[], value: unknown) =>
    BigInt(list.findLastIndex((item) => same(item, value))),
  'list.slice(int, int): list<dyn>': slice,
  'list.flatten(): list<dyn>': (list: unknown[]) => list.flat(),
  'list.distinct(): list<dyn>': distinct,
  'list.reverse(): list<dyn>': (list: unknown[]) => list.toReversed(),
  'list.sort(): list<dyn>': (list: unknown[]) => list.toSorted(compare),
  'list.isSorted(): bool': (list: unknown[]) => list.slice(1).every((item, i) => compare(list[i], item) <= 0),
  'list.sum(): dyn': (list: unknown[]) => (list.length === 0 ? 0n : list.reduce(addScalars)),
  'list.min(): dyn': (list: unknown[]) => extreme(list, -1),
  'list.max(): dyn': (list: unknown[]) => extreme(list, 1),
  'list.first(): optional<dyn>': (list: unknown[]) => optionalOf(list[0]),
  'list.last(): optional<dyn>': (list: unknown[]) => optionalOf(list.at(-1)),
};

export function createEnvironment(variables: readonly string[]): Environment {
  const environment = new Environment({
    enableOptionalTypes: true,
    homogeneousAggregateLiterals: false,
    limits: { maxDepth: 500 },
  });
  for (const [signature, handler] of Object.entries(FUNCTIONS)) {
    environment.registerFunction(signature, handler as (...values: unknown[]) => unknown);
  }
  for (const name of variables) environment.registerVariable(name, 'dyn');
  return environment;
}
