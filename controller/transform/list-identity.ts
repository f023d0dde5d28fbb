import type { Json } from '../data/json.ts';
import { isObject } from '../data/json.ts';
import { childOf } from '../data/path.ts';

const IDENTITY_KEYS = ['name', 'id', 'key'];

/**
 * The field that names the elements of a list in every merge: one that all have, with no value twice.
 * It gives the same answer for a list's fingerprint as for the list.
 */
export function identityKey(lists: (readonly Json[])[]): string | undefined {
  return IDENTITY_KEYS.find((key) =>
    lists.every((list) => {
      const names = new Set(list.map((element) => childOf(element, key)));
      return names.size === list.length && !names.has(undefined) && ![...names].some(isObject);
    }),
  );
}
