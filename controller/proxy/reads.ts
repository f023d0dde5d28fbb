import { once } from 'node:events';
import type { Dispatcher } from 'undici';
import { messageOf } from '../data/errors.ts';
import type { JsonObject } from '../data/json.ts';
import { parseJson, stringifyJson } from '../data/json.ts';
import { toYaml } from '../data/yaml.ts';
import { splitLines } from '../kube/lines.ts';
import { collectionPath } from '../kube/paths.ts';
import type { Call } from './context.ts';
import { observerOf } from './context.ts';
import type { Reply } from './http.ts';
import { rewrittenHeaders, send, whileOpen } from './http.ts';
import { mapReply, notFound } from './object-reply.ts';
import { passThrough } from './pass-through.ts';
import { ListRewriter } from './rewrite/list-stream.ts';
import { acceptingJson, isHidden, needsRewriting, WatchFilter } from './rewrite/replies.ts';
import type { Route } from './rewrite/route.ts';
import { describeRoute, urlOf } from './rewrite/route.ts';
import { objectsAtStartOf, readMetadata, resourceOf } from './stored.ts';
import type { Outgoing } from './upstream.ts';

type Rewriter = { push(chunk: Buffer): string; end(): string };

function outgoingOf({ request: { headers } }: Call, route: Route): Outgoing {
  return {
    method: 'GET',
    url: urlOf(route),
    headers: { ...rewrittenHeaders(headers), accept: acceptingJson(headers.accept) },
  };
}

/** In YAML for a client that takes nothing else. */
export function inAcceptedFormat({ request }: Call, reply: Reply): Reply {
  if (request.headers.accept !== 'application/yaml' || reply.headers['content-type'] !== 'application/json')
    return reply;
  const bytes = Buffer.from(toYaml(parseJson(reply.bytes.toString())));
  return { code: reply.code, headers: { ...reply.headers, 'content-type': 'application/yaml' }, bytes };
}

async function whole({ statusCode: code, headers, body }: Dispatcher.ResponseData): Promise<Reply> {
  return { code, headers, bytes: Buffer.from(await body.arrayBuffer()) };
}

async function isScaleOfHidden({ client }: Call, route: Route): Promise<boolean> {
  if (route.subresource !== 'scale' || route.name === undefined || !route.scope.concerns(route.group))
    return false;
  const stored = await readMetadata(client, resourceOf(route), {
    name: route.name,
    namespace: route.namespace,
  });
  return typeof stored === 'object' && isHidden(route, stored);
}

export async function serveGet(call: Call, route: Route): Promise<void> {
  const reply = (await isScaleOfHidden(call, route))
    ? notFound(route)
    : mapReply(call, route, await call.upstream.fetch(outgoingOf(call, route)));
  send(call.response, inAcceptedFormat(call, reply));
}

/** Sends a list or a watch on as fast as the operator reads it. */
async function relay(call: Call, route: Route, rewriter: Rewriter): Promise<void> {
  const { response } = call;
  const signal = whileOpen(response);
  const reply = await call.upstream.stream(outgoingOf(call, route), signal);
  if (reply.statusCode !== 200) return send(response, mapReply(call, route, await whole(reply)));
  const done = call.activity.reading(route);
  try {
    if (route.verb === 'list' && call.request.headers.accept === 'application/yaml') {
      const list = await whole(reply);
      return send(
        response,
        inAcceptedFormat(call, { ...list, bytes: Buffer.from(rewriter.push(list.bytes) + rewriter.end()) }),
      );
    }
    response.writeHead(200, rewrittenHeaders(reply.headers)).flushHeaders();
    for await (const chunk of reply.body as AsyncIterable<Buffer>) {
      const text = rewriter.push(chunk);
      if (text !== '' && !response.write(text)) await once(response, 'drain', { signal });
    }
    response.end(rewriter.end());
  } finally {
    done();
  }
}

export function serveList(call: Call, route: Route): Promise<void> {
  if (!needsRewriting(route)) return passThrough(call, urlOf(route));
  return relay(call, route, new ListRewriter(route, observerOf(call, route)));
}

/**
 * The UIDs that the operator cannot know of when its watch starts. The proxy keeps no state, so it asks the
 * server. Where that fails, an object may be reported deleted a second time, which caches ignore.
 */
async function hiddenAtStartOf(call: Call, route: Route): Promise<(string | undefined)[]> {
  const { query, scope, group, role } = route;
  const startsEmpty =
    ['', '0'].includes(query.get('resourceVersion') ?? '') || query.get('sendInitialEvents') === 'true';
  if (startsEmpty || !scope.concerns(group) || role === 'other') return [];
  const hidden = [];
  try {
    for await (const { metadata } of objectsAtStartOf(
      call.client,
      route,
      collectionPath(resourceOf(route), route.namespace),
    )) {
      call.sightings.track(route, metadata);
      if (isHidden(route, metadata)) hidden.push(metadata.uid);
    }
  } catch (error) {
    call.log.info(
      `cannot tell what was hidden at the start of a watch of ${describeRoute(route)}: ${messageOf(error)}`,
    );
  }
  return hidden;
}

async function watchRewriter(call: Call, route: Route): Promise<Rewriter> {
  const filter = new WatchFilter(route, await hiddenAtStartOf(call, route), observerOf(call, route));
  let text = '';
  const take = splitLines((line) => {
    const event = parseJson(line) as JsonObject;
    if (filter.map(event)) text += `${stringifyJson(event)}\n`;
  });
  return {
    push(chunk) {
      text = '';
      take(chunk);
      return text;
    },
    end: () => '',
  };
}

export async function serveWatch(call: Call, route: Route): Promise<void> {
  call.metrics.watches.inc();
  try {
    await (needsRewriting(route)
      ? relay(call, route, await watchRewriter(call, route))
      : passThrough(call, urlOf(route)));
  } finally {
    call.metrics.watches.dec();
  }
}
