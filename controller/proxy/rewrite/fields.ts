import type { Json, JsonObject } from '../../data/json.ts';
import { getOwn, isObject } from '../../data/json.ts';

// Bodies and patches come in any shape. These read what has the expected type, and pass over the rest.

export function objectAt(value: Json | undefined, ...path: string[]): JsonObject | undefined {
  for (const key of path) value = isObject(value) ? getOwn(value, key) : undefined;
  return isObject(value) ? value : undefined;
}

export function objectsAt(object: JsonObject | undefined, key: string): JsonObject[] {
  const list = object?.[key];
  return Array.isArray(list) ? list.filter(isObject) : [];
}

export function textAt(object: JsonObject | undefined, key: string): string | undefined {
  const value = object?.[key];
  return typeof value === 'string' ? value : undefined;
}
