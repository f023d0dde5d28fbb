import type { KubeObject } from '../api/object.ts';
import { LAST_APPLIED } from '../api/object.ts';
import { isTooDeep } from '../data/depth.ts';
import type { JsonObject } from '../data/json.ts';
import { canonicalJson, isObject, parseJson } from '../data/json.ts';
import { objectFrom } from './content.ts';

/** The manifest that `kubectl apply` last recorded, if there is a readable one. */
export function lastAppliedOf(object: KubeObject): KubeObject | undefined {
  const text = object.metadata.annotations?.[LAST_APPLIED];
  if (text === undefined) return undefined;
  try {
    const manifest = parseJson(text);
    const isReadable = isObject(manifest) && isObject(manifest.metadata) && !isTooDeep(manifest);
    return isReadable ? (manifest as KubeObject) : undefined;
  } catch {
    return undefined;
  }
}

/** As kubectl writes it, so that applying the converted manifest changes nothing. */
export function lastAppliedText(document: JsonObject, { apiVersion, kind, metadata }: KubeObject): string {
  const { name, namespace } = metadata;
  const manifest = objectFrom(document, { apiVersion, kind, metadata: { name, namespace } });
  manifest.metadata.annotations ??= {};
  return `${canonicalJson(manifest)}\n`;
}
