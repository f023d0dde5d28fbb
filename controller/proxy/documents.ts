import type { JsonObject } from '../data/json.ts';
import { parseJson } from '../data/json.ts';
import type { Call } from './context.ts';
import type { Reply } from './http.ts';
import { isJson, jsonReply, rewrittenHeaders } from './http.ts';
import type { Groups, Pair } from './rewrite/discovery.ts';
import { apiGroup, mapGroupList, mergeResourceLists } from './rewrite/discovery.ts';
import { mapOpenApiIndex, mapSwagger, mergeOpenApi } from './rewrite/openapi.ts';
import { acceptingJson } from './rewrite/replies.ts';
import { splitUrl } from './rewrite/route.ts';
import type { Scope } from './rewrite/scope.ts';

// Discovery and OpenAPI, for an operator that knows the shadow groups under their original names.

const NOT_SERVED = jsonReply(404, {
  kind: 'Status',
  apiVersion: 'v1',
  metadata: {},
  status: 'Failure',
  message: 'the server could not find the requested resource',
  reason: 'NotFound',
  code: 404,
});

/** Documents about all groups. */
const WHOLE = new Map<string, (scope: Scope, document: JsonObject) => JsonObject>([
  ['/apis', mapGroupList],
  ['/openapi/v3', mapOpenApiIndex],
  ['/openapi/v2', mapSwagger],
]);

function fetchJson({ upstream, request: { headers } }: Call, url: string): Promise<Reply> {
  return upstream.fetch({
    method: 'GET',
    url,
    headers: { ...rewrittenHeaders(headers), accept: acceptingJson(headers.accept) },
  });
}

function documentOf({ code, bytes }: Reply): JsonObject | undefined {
  return code === 200 ? (parseJson(bytes.toString()) as JsonObject) : undefined;
}

async function merged(
  call: Call,
  groups: Groups,
  pathOf: (group: string) => string,
  merge: (pair: Pair) => JsonObject | undefined,
): Promise<Reply> {
  const replies = await Promise.all(
    [groups.original, groups.shadow].map((group) => fetchJson(call, pathOf(group))),
  );
  const failure = replies.find(({ code }) => code !== 200 && code !== 404);
  if (failure) return failure;
  const [original, shadow] = replies.map(documentOf);
  const document = merge({ original, shadow });
  return document ? jsonReply(200, document) : NOT_SERVED;
}

/** Undefined for a document that needs no change. */
export async function mappedDocument(call: Call, url: string): Promise<Reply | undefined> {
  const { catalog, request } = call;
  const path = splitUrl(url)[0].replace(/\/$/, '');
  const mapWhole = WHOLE.get(path);
  // Clients read this one as protobuf whatever its Content-Type.
  const isProtobuf = path === '/openapi/v2' && request.headers.accept?.includes('protobuf');
  if (!catalog.scope.maps || request.method !== 'GET' || isProtobuf) return undefined;
  if (mapWhole) {
    const reply = await fetchJson(call, url);
    const document = documentOf(reply);
    return document
      ? jsonReply(200, mapWhole(await catalog.refresh(), document), {
          ...reply.headers,
          'content-type': isJson(reply.headers) ? reply.headers['content-type'] : 'application/json',
        })
      : reply;
  }
  const [, prefix = '', group, version] = /^(\/openapi\/v3)?\/apis\/([^/]+)(?:\/([^/]+))?$/.exec(path) ?? [];
  const [original, shadow] = catalog.scope.mappedGroups.find((pair) => pair.includes(group ?? '')) ?? [];
  if (original === undefined || shadow === undefined) return undefined;
  if (group === shadow) return NOT_SERVED;
  const groups = { scope: await catalog.refresh(), original, shadow };
  if (version === undefined) {
    const found = prefix === '' ? apiGroup(groups) : undefined;
    return found ? jsonReply(200, { kind: 'APIGroup', apiVersion: 'v1', ...found }) : NOT_SERVED;
  }
  const merge = (pair: Pair): JsonObject | undefined =>
    prefix === '' ? mergeResourceLists(groups, version, pair) : mergeOpenApi(groups, pair);
  return merged(call, groups, (each) => `${prefix}/apis/${each}/${version}`, merge);
}
