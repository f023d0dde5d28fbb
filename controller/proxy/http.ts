import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { BlockList, isIP } from 'node:net';
import type { JsonObject } from '../data/json.ts';
import { stringifyJson } from '../data/json.ts';
import { readUpTo } from '../data/read-up-to.ts';
import { Refusal } from './rewrite/refusal.ts';

export type Headers = Record<string, string | string[] | undefined>;
/** A reply that has arrived whole. */
export type Reply = { code: number; headers: Headers; bytes: Buffer };

/** Longer than clients keep an idle connection, so that they never write to one just closed. */
export const KEEP_ALIVE_MS = 120_000;

const HOP_BY_HOP = [
  'connection',
  'keep-alive',
  'proxy-connection',
  'transfer-encoding',
  'upgrade',
  'te',
  'trailer',
  'expect',
  'host',
];
const NOT_PASSED_ON = new Set(HOP_BY_HOP);
/** They describe bytes that the proxy changes. */
const NOT_FOR_REWRITTEN = new Set([
  ...HOP_BY_HOP,
  'content-length',
  'accept-encoding',
  'etag',
  'if-none-match',
]);

function without(headers: IncomingHttpHeaders, names: Set<string>): Headers {
  const kept: Headers = {};
  for (const name in headers) if (!names.has(name)) kept[name] = headers[name];
  return kept;
}

export const passedHeaders = (headers: IncomingHttpHeaders): Headers => without(headers, NOT_PASSED_ON);
export const rewrittenHeaders = (headers: IncomingHttpHeaders): Headers =>
  without(headers, NOT_FOR_REWRITTEN);

export function isJson(headers: Headers): boolean {
  return String(headers['content-type']).startsWith('application/json');
}

export function jsonReply(code: number, body: JsonObject, headers: Headers = {}): Reply {
  return {
    code,
    headers: { 'content-type': 'application/json', ...headers },
    bytes: Buffer.from(`${stringifyJson(body)}\n`),
  };
}

export function send(response: ServerResponse, { code, headers, bytes }: Reply): void {
  const all: OutgoingHttpHeaders = rewrittenHeaders(headers);
  all['content-length'] = bytes.length;
  response.writeHead(code, all).end(bytes);
}

/** Past the limit the rest is dropped, so that the client can still read the refusal. */
export async function readBody(request: IncomingMessage, limit: number): Promise<Buffer> {
  const bytes = await readUpTo(request.iterator({ destroyOnReturn: false }), limit);
  if (bytes !== undefined) return bytes;
  request.resume();
  throw new Refusal('TooLarge', `a body may have ${limit / 2 ** 20} MiB at most`);
}

/** Aborts once the reply has ended or its client has gone. */
export function whileOpen(response: ServerResponse): AbortSignal {
  const controller = new AbortController();
  if (response.destroyed) controller.abort();
  else response.once('close', () => controller.abort());
  return controller.signal;
}

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** `host` is as in a URL, with brackets around IPv6. */
export function isLoopback(host: string): boolean {
  const address = host.replace(/^\[|\]$/g, '');
  const version = isIP(address);
  return version === 0 ? host === 'localhost' : LOOPBACK.check(address, version === 4 ? 'ipv4' : 'ipv6');
}
