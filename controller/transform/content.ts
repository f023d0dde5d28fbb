import type { KubeObject, StringMap } from '../api/object.ts';
import { LAST_APPLIED } from '../api/object.ts';
import type { JsonObject } from '../data/json.ts';
import { keysOf, setOwn } from '../data/json.ts';

export type Content = JsonObject & { metadata: { labels: StringMap; annotations: StringMap } };

const NOT_CONTENT = new Set(['apiVersion', 'kind', 'metadata', 'status']);

/** What users declare: all but status and the server's metadata. It shares its values with `object`. */
export function contentOf(object: KubeObject): Content {
  const annotations = { ...object.metadata.annotations };
  delete annotations[LAST_APPLIED];
  const content: Content = { metadata: { labels: { ...object.metadata.labels }, annotations } };
  for (const key of keysOf(object)) if (!NOT_CONTENT.has(key)) setOwn(content, key, object[key]);
  return content;
}

/** What the steps work on: content and status. It shares its values with `object`. */
export function documentOf(object: KubeObject): Content {
  const document = contentOf(object);
  if (object.status !== undefined) document.status = object.status;
  return document;
}

/** Gives a document the type and the metadata of `identity`, but for labels and annotations. */
export function objectFrom(document: JsonObject, identity: KubeObject, lastApplied?: string): KubeObject {
  const { metadata: user, ...fields } = document as Partial<Content>;
  const { labels: _labels, annotations: _annotations, ...rest } = identity.metadata;
  const metadata: KubeObject['metadata'] = rest;
  const annotations =
    lastApplied === undefined ? user?.annotations : { ...user?.annotations, [LAST_APPLIED]: lastApplied };
  if (user?.labels && keysOf(user.labels).length > 0) metadata.labels = user.labels;
  if (annotations && keysOf(annotations).length > 0) metadata.annotations = annotations;
  return { apiVersion: identity.apiVersion, kind: identity.kind, metadata, ...fields };
}
