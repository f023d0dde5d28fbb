import type { Finding } from '../api/finding.ts';
import type { KubeObject } from '../api/object.ts';
import { objectKey } from '../api/object.ts';
import { isTooDeep, MAX_DEPTH, TOO_DEEP } from '../data/depth.ts';
import type { Json } from '../data/json.ts';
import { isObject } from '../data/json.ts';
import { formatPath } from '../data/path.ts';

/** The rules cannot carry an object that has not been read whole. */
export function tooDeep(object: KubeObject): Finding[] {
  const fields = Object.entries<Json | undefined>(object).flatMap(([section, content]) => {
    if (section === 'metadata' || !isTooDeep(content, 2)) return [];
    const key = isObject(content)
      ? Object.keys(content).find((each) => isTooDeep(content[each], 3))
      : undefined;
    return [key === undefined ? [section] : [section, key]];
  });
  return fields.map((path) => ({
    object: objectKey(object),
    path: formatPath(path),
    reason: 'TooLarge',
    message: `the object is ${TOO_DEEP} here, and ${MAX_DEPTH} is the limit`,
    fix: 'flatten or remove this value',
  }));
}
