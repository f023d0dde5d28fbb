// The API server stores objects nested 10,000 deep, and code that recurses over them would overflow its stack.
// So what is read from a cluster is cut off at MAX_DEPTH, and what has been cut off is never sent anywhere.
import type { Json } from './json.ts';

export const MAX_DEPTH = 200;
export const TOO_DEEP = `nested more than ${MAX_DEPTH} levels deep`;
const CUT_OFF = `(left out by shadowshift: ${TOO_DEEP})`;

type Container = Record<string, Json | undefined>;

const isContainer = (value: unknown): value is Container => typeof value === 'object' && value !== null;

/** Replaces what lies too deep with a placeholder, in place. */
export function cutOffDeepValues(value: Json | undefined, depth = 1): void {
  if (!isContainer(value)) return;
  for (const key of Object.keys(value)) {
    if (!isContainer(value[key])) continue;
    if (depth < MAX_DEPTH) cutOffDeepValues(value[key], depth + 1);
    else value[key] = CUT_OFF;
  }
}

/** Whether a part of it lies too deep, or has been cut off for that. */
export function isTooDeep(value: Json | undefined, depth = 1): boolean {
  if (!isContainer(value)) return value === CUT_OFF;
  return depth > MAX_DEPTH || Object.values(value).some((item) => isTooDeep(item, depth + 1));
}

/** Whether JSON holds the placeholder as a value, so that whoever got it would lose what it stands for. */
export function hasCutOffValue(json: string): boolean {
  return json.includes(`"${CUT_OFF}"`);
}
