import type { Alias, Document, Node, Scalar, YAMLMap } from 'yaml';
import { isAlias, isMap, isScalar, isSeq } from 'yaml';
import { MAX_DEPTH, TOO_DEEP } from './depth.ts';
import type { Json, JsonObject } from './json.ts';
import { clone, isObject, parseNumber, setOwn } from './json.ts';

/** What aliases may add to one file, counted in values plus the characters of strings and keys. */
const MAX_ALIAS_WEIGHT = 4_000_000;

const WORDS = new Map<string, Json>([
  ...['', '~', 'null', 'Null', 'NULL'].map((word) => [word, null] as const),
  ...'y Y yes Yes YES on On ON true True TRUE'.split(' ').map((word) => [word, true] as const),
  ...'n N no No NO off Off OFF false False FALSE'.split(' ').map((word) => [word, false] as const),
]);
const INTEGER = /^([-+]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+|0|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const NOT_FINITE = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/;

/** What an unquoted word means to kubectl: YAML 1.1 without timestamps and base 60. */
export function plainValue(text: string): Json {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  if (!/^[-+.\d]/.test(text) || text.length > 400) return text;
  if (NOT_FINITE.test(text)) return Number.NaN;
  const digits = text.replaceAll('_', '');
  const [, sign, magnitude] = INTEGER.exec(digits) ?? [];
  if (magnitude !== undefined) {
    const exact = BigInt(magnitude.replace(/^0(?=\d)/, '0o'));
    return parseNumber(String(sign === '-' ? -exact : exact));
  }
  return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text;
}

export class NodeError extends Error {
  readonly offset: number;
  constructor(node: Node, message: string) {
    super(message);
    this.offset = node.range?.[0] ?? 0;
  }
}

export function isMergeKey(node: unknown): boolean {
  return isScalar(node) && node.type === 'PLAIN' && node.value === '<<';
}

function scalarValue(node: Scalar): Json {
  const text = node.source ?? '';
  const tag = node.tag?.replace('tag:yaml.org,2002:', '!!');
  if (tag === '!!binary') return Buffer.from(text, 'base64').toString();
  const typed = tag === undefined ? node.type === 'PLAIN' : /^!!(int|float|bool|null)$/.test(tag);
  const value = typed ? plainValue(text) : text;
  if (Number.isNaN(value)) throw new NodeError(node, `${text} has no JSON form; quote it`);
  if (typed && tag !== undefined && typeof value === 'string') {
    throw new NodeError(node, `this value is not a ${tag}`);
  }
  return value;
}

function weigh(value: Json | undefined, depth: number): number {
  if (typeof value === 'string') return 1 + value.length;
  if (typeof value !== 'object' || value === null) return 1;
  if (depth > MAX_DEPTH) return Infinity;
  const parts = Array.isArray(value) ? value : Object.entries(value).flat();
  return parts.reduce<number>((sum, part) => sum + weigh(part, depth + 1), 1);
}

/** Turns the documents of one file into values. They share one allowance for aliases. */
export class ValueReader {
  /** The value of every collection and alias read, for callers that edit the document. */
  readonly values = new WeakMap<Node, Json>();
  readonly #anchors = new Map<string, Json>();
  #aliasWeight = 0;

  read(document: Document): Json {
    this.#anchors.clear();
    return this.#value(document.contents, 0);
  }

  #value(node: unknown, depth: number): Json {
    if (!isAlias(node) && !isScalar(node) && !isMap(node) && !isSeq(node)) return null;
    if (depth > MAX_DEPTH) throw new NodeError(node, TOO_DEEP);
    let value: Json;
    if (isAlias(node)) value = this.#alias(node, depth);
    else if (isScalar(node)) value = scalarValue(node);
    else if (isMap(node)) value = this.#map(node, depth);
    else value = node.items.map((item) => this.#value(item, depth + 1));
    if (node.anchor !== undefined) this.#anchors.set(node.anchor, value);
    this.values.set(node, value);
    return value;
  }

  #alias(node: Alias, depth: number): Json {
    const value = this.#anchors.get(node.source);
    if (value === undefined) {
      throw new NodeError(node, `*${node.source} names no anchor that ends earlier in this document`);
    }
    this.#aliasWeight += weigh(value, depth);
    if (this.#aliasWeight > MAX_ALIAS_WEIGHT) {
      throw new NodeError(node, 'aliases expand to too much data; write the values out, or split the file');
    }
    return clone(value);
  }

  /** As in kubectl, the last of two equal keys wins, and that holds for merged keys too. */
  #map(node: YAMLMap, depth: number): JsonObject {
    const object: JsonObject = {};
    for (const pair of node.items) {
      const key = this.#value(pair.key, depth + 1);
      const value = this.#value(pair.value, depth + 1);
      const place = isScalar(pair.key) ? pair.key : node;
      if (typeof key === 'object') throw new NodeError(place, 'a key must be a string, number or boolean');
      if (!isMergeKey(pair.key)) {
        setOwn(object, String(key), value);
        continue;
      }
      for (const merged of Array.isArray(value) ? value.toReversed() : [value]) {
        if (!isObject(merged)) throw new NodeError(place, '<< takes a mapping, or a list of mappings');
        for (const [name, item] of Object.entries(merged)) setOwn(object, name, item);
      }
    }
    return object;
  }
}
