import type { JsonObject } from '../data/json.ts';
import { isObject, parseJson } from '../data/json.ts';
import type { Call } from './context.ts';
import { observerOf } from './context.ts';
import type { Reply } from './http.ts';
import { isJson, jsonReply } from './http.ts';
import { ListRewriter } from './rewrite/list-stream.ts';
import { mapStatus } from './rewrite/objects.ts';
import { isStatus, mapItem } from './rewrite/replies.ts';
import type { Route } from './rewrite/route.ts';

/** What the API server says of an object that does not exist. */
export function notFound(route: Route): Reply {
  const { group, plural, resource, name } = route;
  const status: JsonObject = {
    kind: 'Status',
    apiVersion: 'v1',
    metadata: {},
    status: 'Failure',
    message: `${resource} "${name}" not found`,
    reason: 'NotFound',
    details: { name, group, kind: plural },
    code: 404,
  };
  mapStatus(route, status);
  return jsonReply(404, status);
}

/** Rewrites a reply that has arrived whole: an object, a Status, or what a deletecollection removed. */
export function mapReply(call: Call, route: Route, reply: Reply): Reply {
  if (!isJson(reply.headers) || reply.bytes.length === 0) return reply;
  if (route.verb === 'deletecollection') {
    const list = new ListRewriter(route);
    return { ...reply, bytes: Buffer.from(list.push(reply.bytes) + list.end()) };
  }
  const body = parseJson(reply.bytes.toString());
  if (!isObject(body)) return reply;
  // A dry run's object was never stored.
  const observe = route.query.has('dryRun') ? undefined : observerOf(call, route);
  if (isStatus(body)) mapStatus(route, body);
  else if (!mapItem(route, body, observe)) return notFound(route);
  return jsonReply(reply.code, body, reply.headers);
}
