import { canonicalJson } from '../../../data/json.ts';
import { current } from '../evaluation.ts';
import { fromCel, numberOf } from '../values.ts';
import type { Extension } from './types.ts';

// CEL counts a string in code points, and JavaScript in UTF-16 units.

const SPACE = /\p{White_Space}/u;
const RADIX: Record<string, number> = { d: 10, b: 2, o: 8, x: 16, X: 16 };
const ESCAPES: Record<string, string> = {
  '\x07': 'a',
  '\b': 'b',
  '\f': 'f',
  '\n': 'n',
  '\r': 'r',
  '\t': 't',
  '\v': 'v',
};

function charactersOf(text: string): string[] {
  current.budget.spend(text.length / 256);
  return Array.from(text);
}

function position(characters: string[], index: bigint): number {
  if (index >= 0n && index <= characters.length) return Number(index);
  throw new Error(`the index ${index} is out of range for a string of ${characters.length} characters`);
}

function substring(text: string, start: bigint, end?: bigint): string {
  const characters = charactersOf(text);
  if (end !== undefined && start > end) throw new Error(`the substring starts at ${start}, after its end`);
  return characters
    .slice(position(characters, start), position(characters, end ?? BigInt(characters.length)))
    .join('');
}

function charAt(text: string, index: bigint): string {
  const characters = charactersOf(text);
  return characters[position(characters, index)] ?? '';
}

function searcher(method: 'indexOf' | 'lastIndexOf'): (text: string, part: string, from?: bigint) => bigint {
  return (text, part, from) => {
    const found = text[method](part, from === undefined ? undefined : substring(text, 0n, from).length);
    return found < 0 ? -1n : BigInt(charactersOf(text.slice(0, found)).length);
  };
}

function trim(text: string): string {
  let [start, end] = [0, text.length];
  while (start < end && SPACE.test(text.charAt(start))) start += 1;
  while (start < end && SPACE.test(text.charAt(end - 1))) end -= 1;
  return text.slice(start, end);
}

function join(parts: unknown[], separator = ''): string {
  if (!parts.every((part) => typeof part === 'string')) throw new Error('join needs a list of strings');
  current.budget.expect(parts.length * separator.length);
  return parts.join(separator);
}

function split(text: string, separator: string, limit = -1n): string[] {
  const parts = separator === '' ? charactersOf(text) : text.split(separator);
  if (limit < 0n || parts.length <= limit) return parts;
  const last = Number(limit) - 1;
  return last < 0 ? [] : [...parts.slice(0, last), parts.slice(last).join(separator)];
}

function replace(text: string, old: string, replacement: string, limit = -1n): string {
  const parts = old === '' ? ['', ...charactersOf(text), ''] : text.split(old);
  const replaced = limit < 0n ? parts.length : Number(limit) + 1;
  return [join(parts.slice(0, replaced), replacement), ...parts.slice(replaced)].join(old);
}

function quote(text: string): string {
  const escape = (character: string): string =>
    /["\\]/.test(character) || character in ESCAPES ? `\\${ESCAPES[character] ?? character}` : character;
  return `"${text.replace(/["\\\p{Cc}]/gu, escape)}"`;
}

function formatValue(value: unknown, verb: string, precision: number): string {
  const [number, radix] = [numberOf(value), RADIX[verb]];
  if (verb === 's' && value instanceof Uint8Array) return Buffer.from(value).toString();
  if (verb === 's') {
    const json = fromCel(value);
    return typeof json === 'string' ? json : canonicalJson(json);
  }
  if (verb === 'f' && typeof number === 'number') return number.toFixed(precision);
  if (verb === 'b' && typeof value === 'boolean') return value ? '1' : '0';
  if (radix && typeof number === 'bigint') return number.toString(radix);
  if (radix === 16 && (typeof value === 'string' || value instanceof Uint8Array)) {
    return Buffer.from(value).toString('hex');
  }
  throw new Error('format takes %s; %d, %b, %o and %x for an int; and %f for a double');
}

function format(template: string, values: unknown[]): string {
  let next = 0;
  return template.replace(
    /%(?:\.(\d{1,2}))?(.?)/g,
    (_clause, precision: string | undefined, verb: string) => {
      if (verb === '%') return '%';
      if (next >= values.length) throw new Error('format has more clauses than values');
      const text = formatValue(values[next++], verb, Number(precision ?? 6));
      return verb === 'X' ? text.toUpperCase() : text;
    },
  );
}

export const strings: Extension = {
  functions: {
    'string.charAt(int): string': charAt,
    'string.indexOf(string): int': searcher('indexOf'),
    'string.indexOf(string, int): int': searcher('indexOf'),
    'string.lastIndexOf(string): int': searcher('lastIndexOf'),
    'string.lastIndexOf(string, int): int': searcher('lastIndexOf'),
    'string.substring(int): string': substring,
    'string.substring(int, int): string': substring,
    'string.lowerAscii(): string': (text: string) => text.replace(/[A-Z]+/g, (run) => run.toLowerCase()),
    'string.upperAscii(): string': (text: string) => text.replace(/[a-z]+/g, (run) => run.toUpperCase()),
    'string.trim(): string': trim,
    'string.split(string): list<string>': split,
    'string.split(string, int): list<string>': split,
    'string.replace(string, string): string': replace,
    'string.replace(string, string, int): string': replace,
    'string.format(list): string': format,
    'list.join(): string': join,
    'list.join(string): string': join,
    'strings_quote(string): string': quote,
  },
};
