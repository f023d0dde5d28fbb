import type { Condition, ConditionUpdate } from '../api/conditions.ts';
import { nextConditions } from '../api/conditions.ts';
import type { CustomResource, KubeObject } from '../api/object.ts';
import type { Json, JsonObject } from '../data/json.ts';
import { equal, getOwn, isObject } from '../data/json.ts';

const OPEN: JsonObject = { 'x-kubernetes-preserve-unknown-fields': true };

/** The schema of a field, or undefined if the server would prune it. */
function roomFor(schema: Json | undefined, field: string): JsonObject | undefined {
  if (!isObject(schema)) return undefined;
  const named = isObject(schema['properties']) ? getOwn(schema['properties'], field) : undefined;
  if (isObject(named)) return named;
  return schema['x-kubernetes-preserve-unknown-fields'] === true ? OPEN : undefined;
}

/** The list to store, with others' conditions kept. Undefined if nothing changes or the schema has no room. */
export function conditionsToWrite(
  { schema, hasStatus }: CustomResource,
  object: KubeObject,
  updates: readonly ConditionUpdate[],
  now: number,
): Json[] | undefined {
  const list = roomFor(roomFor(schema, 'status'), 'conditions');
  const item = list === OPEN ? OPEN : list?.['items'];
  if (!roomFor(item, 'type') || !roomFor(item, 'status')) return undefined;
  const existing = isObject(object['status']) ? object['status']['conditions'] : undefined;
  const stored = (Array.isArray(existing) ? existing.filter(isObject) : []) as Condition[];
  // Without a status subresource each write makes a new generation, which could never be caught up with.
  const generation = hasStatus ? object.metadata.generation : undefined;
  const fresh = nextConditions(stored, updates, generation, now).map((condition) =>
    Object.fromEntries(Object.entries(condition).filter(([field]) => roomFor(item, field))),
  );
  const next = [
    ...stored.map((old) => fresh.find(({ type }) => type === old.type) ?? old),
    ...fresh.filter(({ type }) => !stored.some((old) => old.type === type)),
  ];
  return equal(next, stored) ? undefined : next;
}
