import type { Json } from '../data/json.ts';
import { canonicalJson } from '../data/json.ts';
import { childOf, leafPaths, valueAt } from '../data/path.ts';
import { identityKey } from './list-identity.ts';

export const ADDED = -1;

/** For each element of an edited list: its index in the original, or ADDED. */
export type Alignment = number[];

/** Comparing all edited elements with each other is quadratic, so it stops here. */
const MAX_COMPARISONS = 250_000;

function facts(element: Json | undefined): Set<string> {
  return new Set(
    leafPaths(element).map((path) => canonicalJson([[...path], valueAt(element, path) ?? null])),
  );
}

/**
 * Recognises the elements of a list after additions, removals, edits and reordering: by their name if
 * they have one; else equal ones first, then the most similar, then what stands in the same place.
 */
export function align(original: readonly Json[], edited: readonly Json[]): Alignment {
  const alignment = edited.map(() => ADDED);
  const free = new Set(original.keys());
  const open = (): number[] => [...edited.keys()].filter((index) => alignment[index] === ADDED);
  const pair = (index: number, origin: number | undefined): void => {
    if (origin !== undefined && alignment[index] === ADDED && free.delete(origin)) alignment[index] = origin;
  };
  const pairBy = (label: (element: Json | undefined) => string): void => {
    const waiting = new Map<string, number[]>();
    for (const origin of [...free].reverse()) {
      const text = label(original[origin]);
      const origins = waiting.get(text) ?? [];
      origins.push(origin);
      waiting.set(text, origins);
    }
    for (const index of open()) pair(index, waiting.get(label(edited[index]))?.pop());
  };

  const key = identityKey([original, edited]);
  if (key !== undefined) {
    pairBy((element) => canonicalJson(childOf(element, key)));
    return alignment;
  }
  if (original.length === edited.length) {
    for (const index of open())
      if (canonicalJson(original[index]) === canonicalJson(edited[index])) pair(index, index);
  }
  pairBy(canonicalJson);
  if (free.size * open().length <= MAX_COMPARISONS) {
    const known = [...free].map((origin) => ({ origin, facts: facts(original[origin]) }));
    const scores = open().flatMap((index) => {
      const own = [...facts(edited[index])];
      return known.map(({ origin, facts: other }) => {
        const score = own.filter((fact) => other.has(fact)).length / Math.min(own.length, other.size);
        return { index, origin, score, distance: Math.abs(index - origin) };
      });
    });
    const likely = scores.filter(({ score }) => score >= 0.5);
    likely.sort((a, b) => b.score - a.score || a.distance - b.distance);
    for (const { index, origin } of likely) pair(index, origin);
  }
  if (original.length === edited.length) for (const index of open()) pair(index, index);
  return alignment;
}
