import type { TypeRef } from '../api/object.ts';
import { groupOf, LAST_APPLIED } from '../api/object.ts';
import type { Json, JsonObject } from '../data/json.ts';
import { isObject } from '../data/json.ts';
import type { FieldPath } from '../data/path.ts';
import { childKeys, childOf } from '../data/path.ts';

const GROUP_FIELDS = new Set<string | number | undefined>(['group', 'apiGroup', 'apiGroups']);
/** Written by the server or by kubectl, or carried over by shadowshift. */
const LOOKED_AFTER = new Set<string | number>(['managedFields', 'ownerReferences', LAST_APPLIED]);

/** The fields by which an object refers to an old API: an HPA's target, a Role's apiGroups, a webhook's rules. */
export function mentionsOf(object: JsonObject, oldTypes: readonly Partial<TypeRef>[]): FieldPath[] {
  const found: FieldPath[] = [];
  const names = (text: string, field: string | number | undefined, kind: Json | undefined): boolean =>
    oldTypes.some((old) => {
      const group = groupOf(old.apiVersion ?? '');
      if (typeof kind === 'string' && old.kind !== undefined && kind !== old.kind) return false;
      return text === group ? GROUP_FIELDS.has(field) : text === old.apiVersion;
    });
  const walk = (parent: Json | undefined, at: FieldPath): void => {
    for (const key of childKeys(parent)) {
      const value = childOf(parent, key);
      if (LOOKED_AFTER.has(key) || (at.length === 0 && (key === 'apiVersion' || key === 'status'))) continue;
      if (typeof value === 'object') walk(value, [...at, key]);
      else if (typeof value === 'string') {
        const inObject = isObject(parent);
        if (names(value, inObject ? key : at.at(-1), inObject ? parent['kind'] : undefined)) {
          found.push([...at, key]);
        }
      }
    }
  };
  walk(object, []);
  return found;
}
