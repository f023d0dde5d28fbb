import QuickLRU from 'quick-lru';
import { RE2JS } from 're2js';
import { current } from '../evaluation.ts';
import type { Extension } from './types.ts';

const MAX_PATTERN_LENGTH = 1024;

const compiled = new QuickLRU<string, RE2JS>({ maxSize: 256 });

export function compilePattern(text: string): RE2JS {
  if (text.length > MAX_PATTERN_LENGTH) {
    throw new Error(`a regular expression may have ${MAX_PATTERN_LENGTH} characters at most`);
  }
  const pattern = compiled.get(text) ?? RE2JS.compile(text);
  compiled.set(text, pattern);
  return pattern;
}

function paidFor(text: string, source: string): RE2JS {
  const pattern = compilePattern(source);
  current.budget.spend((text.length * pattern.programSize()) / 256);
  return pattern;
}

function matches(text: string, pattern: string): boolean {
  return paidFor(text, pattern).test(text);
}

function findAll(text: string, pattern: string, limit = -1n): string[] {
  const matcher = paidFor(text, pattern).matcher(text);
  const found: string[] = [];
  let previousEnd = -1;
  while ((limit < 0n || found.length < limit) && matcher.find()) {
    current.budget.spend(1);
    // Go leaves out an empty match that touches the one before it.
    if (matcher.end() !== previousEnd) found.push(matcher.group() ?? '');
    previousEnd = matcher.end();
  }
  return found;
}

export const patterns: Extension = {
  functions: {
    'matches(string, string): bool': matches,
    'string.matches(string): bool': matches,
    'string.find(string): string': (text: string, pattern: string) => findAll(text, pattern, 1n)[0] ?? '',
    'string.findAll(string): list<string>': findAll,
    'string.findAll(string, int): list<string>': findAll,
  },
};
