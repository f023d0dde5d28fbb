import type { ObjectMeta } from '../api/object.ts';
import type { Call } from './context.ts';
import { forward } from './forward.ts';
import type { Reply } from './http.ts';
import { readBody, send } from './http.ts';
import { mapReply } from './object-reply.ts';
import { forwardDelete, mapBody } from './originals.ts';
import { inAcceptedFormat } from './reads.ts';
import { LEASE_RESOURCE } from './rewrite/names.ts';
import { showsBothSides } from './rewrite/replies.ts';
import type { Body } from './rewrite/request-body.ts';
import { MAX_BODY_BYTES } from './rewrite/request-body.ts';
import type { Route } from './rewrite/route.ts';
import { readCachedMetadata, readMetadata, resourceOf } from './stored.ts';

/** Written often, and of no app's substance. Leader election above all must not wait for a second request. */
const UNGUARDED = new Set([LEASE_RESOURCE, 'events', 'events.events.k8s.io']);

export function isDelete({ verb, subresource }: Route): boolean {
  return verb === 'delete' || verb === 'deletecollection' || subresource === 'eviction';
}

function readStored({ client }: Call, route: Route): ReturnType<typeof readMetadata> | undefined {
  const { name, namespace } = route;
  return name === undefined ? undefined : readMetadata(client, resourceOf(route), { name, namespace });
}

async function remove(call: Call, route: Route, body: Body): Promise<Reply> {
  const found = await readStored(call, route);
  const stored = found === 'forbidden' ? undefined : found;
  call.onDelete?.(route, stored);
  const isAbsent = route.name !== undefined && found === undefined;
  await (isAbsent ? call.guard.checkWrite(route, undefined, []) : call.guard.checkDelete(route, stored));
  return forwardDelete(call, route, body, stored);
}

async function lastSeenOf({ sightings, upstream }: Call, route: Route): Promise<ObjectMeta | undefined> {
  const { name, namespace, subresource = 'status' } = route;
  // Any other subresource takes a body that is not the object.
  if (name === undefined || subresource !== 'status') return undefined;
  return (
    sightings.recall(route, name) ?? readCachedMetadata(upstream, resourceOf(route), { name, namespace })
  );
}

/**
 * Spares a read from etcd by judging the write on the version last seen, and making that version its
 * condition. Undefined: that version is not, or may not be, the present one.
 */
async function writeAsLastSeen(
  call: Call,
  route: Route,
  body: Body,
  stored: ObjectMeta,
): Promise<Reply | undefined> {
  // For this field manager the server copies an applied body, version and all, into the last-applied annotation.
  const pin =
    route.verb === 'patch' && route.query.get('fieldManager') !== 'kubectl'
      ? stored.resourceVersion
      : undefined;
  const mapped = await mapBody(call, route, body, { stored, pin });
  if ((mapped.resourceVersion ?? pin) !== stored.resourceVersion) return undefined;
  const isAllowed = await call.guard.checkWrite(route, stored, mapped.owners).then(
    () => true,
    () => false,
  );
  if (!isAllowed) return undefined;
  const reply = await forward(call, route, mapped);
  // A JSON patch that was mapped for other marks fails with 422 before its version is compared.
  const mayHaveStandIn = reply.code === 404 && showsBothSides(route);
  return mayHaveStandIn || reply.code === 409 || (reply.code === 422 && pin !== undefined)
    ? undefined
    : reply;
}

async function write(call: Call, route: Route, body: Body): Promise<Reply> {
  if (UNGUARDED.has(route.resource))
    return forward(call, route, isDelete(route) ? body : await mapBody(call, route, body));
  if (isDelete(route)) return remove(call, route, body);
  const lastSeen = await lastSeenOf(call, route);
  const reply = lastSeen && (await writeAsLastSeen(call, route, body, lastSeen));
  if (reply) return reply;
  const found = await readStored(call, route);
  const stored = found === 'forbidden' ? undefined : found;
  const mapped = await mapBody(call, route, body, { stored });
  await call.guard.checkWrite({ ...route, name: route.name ?? mapped.name }, stored, mapped.owners);
  return forward(call, route, mapped);
}

/** A write runs to its end even if the operator hangs up, so that the drain knows when it is over. */
export async function serveWrite(call: Call, route: Route): Promise<void> {
  const { request, response, activity } = call;
  const body = {
    bytes: await readBody(request, MAX_BODY_BYTES),
    contentType: request.headers['content-type'],
  };
  const reply = await activity.writing(write(call, route, body));
  send(response, inAcceptedFormat(call, mapReply(call, route, reply)));
}
