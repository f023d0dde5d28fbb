import type { Json, JsonObject } from '../data/json.ts';
import { equal, getOwn, isObject, keysOf, parseJson, setOwn } from '../data/json.ts';
import type { FieldPath } from '../data/path.ts';
import { childOf } from '../data/path.ts';

/** One field of a managedFields entry's `fieldsV1`. */
export type Member = {
  /** Such as ['f:spec', 'f:ports', 'k:{"name":"web"}']. */
  keys: readonly string[];
  /** Where it stands in the object. Undefined if the object does not have it. */
  path: FieldPath | undefined;
  /** False for a container whose fields are listed as well. */
  isLeaf: boolean;
};

function locate(key: string, parent: Json | undefined): string | number | undefined {
  const text = key.slice(2);
  if (key.startsWith('f:')) return text;
  if (key.startsWith('i:')) return Number(text);
  if (!Array.isArray(parent)) return undefined;
  const wanted = parseJson(text);
  return parent.findIndex((element) =>
    key.startsWith('k:') && isObject(wanted)
      ? keysOf(wanted).every((name) => equal(wanted[name], childOf(element, name)))
      : equal(wanted, element),
  );
}

export function membersOf(
  fields: JsonObject | undefined,
  value: Json | undefined,
  parent?: Member,
): Member[] {
  return keysOf(fields ?? {}).flatMap((key) => {
    const below = fields?.[key];
    if (key === '.' || !isObject(below)) return [];
    const segment = locate(key, value);
    const child = segment === undefined ? undefined : childOf(value, segment);
    const member = {
      keys: [...(parent?.keys ?? []), key],
      path: child === undefined || segment === undefined ? undefined : [...(parent?.path ?? []), segment],
      isLeaf: keysOf(below).every((name) => name === '.'),
    };
    const descendants = membersOf(below, child, member);
    return member.isLeaf || below['.'] ? [member, ...descendants] : descendants;
  });
}

/** The paths of the values in `object` that a managedFields entry owns. */
export function leavesOf(fields: JsonObject | undefined, object: Json): FieldPath[] {
  return membersOf(fields, object).flatMap(({ path, isLeaf }) => (path && isLeaf ? [path] : []));
}

/** The `fieldsV1` that holds these members. */
export function fieldSetOf(members: readonly Pick<Member, 'keys'>[]): JsonObject {
  const root: JsonObject = {};
  const nodes = members.map(({ keys }) =>
    keys.reduce((node, key) => {
      if (!getOwn(node, key)) setOwn(node, key, {});
      return node[key] as JsonObject;
    }, root),
  );
  for (const node of nodes) if (keysOf(node).length > 0) node['.'] = {};
  return root;
}
