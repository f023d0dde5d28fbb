import { UserError } from '../data/errors.ts';
import type { Json, JsonObject } from '../data/json.ts';
import { isObject, setOwn } from '../data/json.ts';
import type { FieldPath } from '../data/path.ts';
import { childKeys, childOf, formatPath, valueAt } from '../data/path.ts';

/** The object has a shape that a step cannot work on. */
export class StepError extends UserError {
  readonly path: FieldPath;

  constructor(message: string, path: FieldPath) {
    super(message);
    this.path = path;
  }
}

function put(parent: Json, path: FieldPath, depth: number, value: Json): void {
  const key = path[depth];
  if (typeof key === 'string' && isObject(parent)) setOwn(parent, key, value);
  else if (typeof key === 'number' && Array.isArray(parent) && key <= parent.length) parent[key] = value;
  else {
    const needed = typeof key === 'string' ? 'an object' : `a list of at least ${key} elements`;
    throw new StepError(
      `cannot write here, because ${formatPath(path.slice(0, depth))} is not ${needed}`,
      path,
    );
  }
}

/** Writes a value, making the parents that are missing. Returns the length of the path that existed. */
export function writeAt(root: JsonObject, path: FieldPath, value: Json): number {
  let parent: Json = root;
  let depth = 0;
  for (const key of path.slice(0, -1)) {
    const child: Json | undefined = childOf(parent, key);
    if (child === undefined || child === null) break;
    parent = child;
    depth += 1;
  }
  const nested = path.slice(depth + 1).reduceRight((inner: Json, key, index): Json => {
    const container = typeof key === 'number' ? [] : {};
    put(container, path, depth + 1 + index, inner);
    return container;
  }, value);
  put(parent, path, depth, nested);
  return depth;
}

/** The opposite of `removeAt`: in a list, it makes room for the element. */
export function insertAt(root: JsonObject, path: FieldPath, value: Json): void {
  const [list, index] = [valueAt(root, path.slice(0, -1)), path.at(-1)];
  if (Array.isArray(list) && typeof index === 'number') list.splice(index, 0, value);
  else writeAt(root, path, value);
}

/** Removes a field. The later elements of a list move up. */
export function removeAt(root: JsonObject, path: FieldPath): void {
  const parent = valueAt(root, path.slice(0, -1));
  const key = path.at(-1);
  if (typeof key === 'number' && Array.isArray(parent)) parent.splice(key, 1);
  else if (typeof key === 'string' && isObject(parent)) delete parent[key];
}

export function isEmpty(value: Json | undefined): boolean {
  return typeof value === 'object' && value !== null && childKeys(value).length === 0;
}

/**
 * Removes a field, and the parents that this leaves empty, but none with a path of length `keep` or less.
 * Returns the outermost path that went.
 */
export function takeAt(root: JsonObject, path: FieldPath, keep: number): FieldPath {
  removeAt(root, path);
  const parent = path.slice(0, -1);
  return parent.length > keep && isEmpty(valueAt(root, parent)) ? takeAt(root, parent, keep) : path;
}
