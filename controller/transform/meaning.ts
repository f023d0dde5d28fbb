import { nanosOfDuration } from '../data/duration.ts';
import type { Json, JsonObject } from '../data/json.ts';
import { canonicalJson, equal, isObject, keysOf, setOwn } from '../data/json.ts';
import { childOf } from '../data/path.ts';
import { parseQuantity } from '../data/quantity.ts';
import { nanosOfTimestamp } from '../data/timestamp.ts';
import { fieldSchema } from './schema.ts';

type Value = Json | undefined;

const HAS_UNIT = /[a-z]$/i;

/** The pattern that controller-gen gives a quantity lists its suffixes. */
function isQuantityField(schema: Value): boolean {
  const pattern = childOf(schema, 'pattern');
  return typeof pattern === 'string' && pattern.includes('KMGTPE');
}

function textOf(value: Value): string | undefined {
  if (typeof value === 'string') return value;
  return typeof value === 'number' || typeof value === 'bigint' ? String(value) : undefined;
}

/** Whether two scalars are one duration, instant or quantity. */
function meanTheSame(left: Value, right: Value, schema: Value): boolean {
  const [a, b] = [textOf(left), textOf(right)];
  if (a === undefined || b === undefined) return false;
  const agree = (read: (text: string) => bigint | undefined): boolean =>
    read(a) !== undefined && read(a) === read(b);
  // Bare numbers may be versions or codes, and 1.10 is not 1.1.
  if (!HAS_UNIT.test(a) && !HAS_UNIT.test(b) && !isQuantityField(schema)) return agree(nanosOfTimestamp);
  return agree(nanosOfDuration) || agree(nanosOfTimestamp) || agree((text) => parseQuantity(text)?.nanos);
}

/** `list` in the order of `model`, if the schema says that the order means nothing. */
function inOrderOf(list: Json[], model: Json[], schema: Value): Json[] {
  const [type, keys] = [
    childOf(schema, 'x-kubernetes-list-type'),
    childOf(schema, 'x-kubernetes-list-map-keys'),
  ];
  if (type !== 'set' && type !== 'map') return list;
  const identity = (element: Json): string =>
    canonicalJson(Array.isArray(keys) ? keys.map((key) => childOf(element, key as string) ?? null) : element);
  const places = new Map(model.map((element, index) => [identity(element), index]));
  const placeOf = (element: Json): number => places.get(identity(element)) ?? model.length;
  return list.toSorted((a, b) => placeOf(a) - placeOf(b));
}

/** `value`, with each part that means the same as in `model` written as it is there. */
export function inFormOf(value: Value, model: Value, schema: Value): Value {
  if (equal(value, model)) return value;
  if (Array.isArray(value) && Array.isArray(model)) {
    const items = childOf(schema, 'items');
    return inOrderOf(value, model, schema).map(
      (element, index) => inFormOf(element, model[index], items) ?? null,
    );
  }
  if (!isObject(value)) return meanTheSame(value, model, schema) ? model : value;
  const result: JsonObject = {};
  for (const key of keysOf(value))
    setOwn(result, key, inFormOf(value[key], childOf(model, key), fieldSchema(schema, key)));
  return result;
}
