import { once } from 'node:events';
import type { Server, ServerResponse } from 'node:http';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf, UserError } from '../data/errors.ts';

export type Reply = { status: number; body: string; type?: string };
/** Answers a GET, or leaves it to the next route. */
export type Route = (url: URL, host: string | undefined) => Promise<Reply | undefined> | Reply | undefined;
export type Listener = { url: string; close(): Promise<void> };

const HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
};

export function parseAddress(address: string, option: string): { host: string | undefined; port: number } {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(address) ?? [];
  if (port === undefined || Number(port) > 65_535) {
    throw new UserError(
      `${option}: "${address}" is not an address; give HOST:PORT or :PORT, with a port up to 65535`,
    );
  }
  return { host: bracketed ?? (plain || undefined), port: Number(port) };
}

async function answer(
  routes: Route[],
  method: string | undefined,
  target: string,
  host: string | undefined,
): Promise<Reply> {
  if (method !== 'GET' && method !== 'HEAD') return { status: 405, body: 'read-only\n' };
  const url = `http://localhost${target}`;
  if (!URL.canParse(url)) return { status: 400, body: 'bad request\n' };
  for (const route of routes) {
    const reply = await route(new URL(url), host);
    if (reply) return reply;
  }
  return { status: 404, body: 'not found\n' };
}

function send(response: ServerResponse, { status, body, type = 'text/plain; charset=utf-8' }: Reply): void {
  response.writeHead(status, { ...HEADERS, 'content-type': type, allow: 'GET, HEAD' }).end(body);
}

/** Serves read-only routes. `option` is the flag that gave the address, for errors to name. */
export async function listen(address: string, option: string, routes: Route[]): Promise<Listener> {
  const server = createServer(({ method, url = '/', headers }, response) => {
    answer(routes, method, url, headers.host).then(
      (reply) => send(response, reply),
      (error: unknown) => {
        // The reader may be anyone, so the cause goes to the log.
        process.emitWarning(`cannot answer an HTTP request: ${messageOf(error)}`);
        send(response, { status: 500, body: 'internal error\n' });
      },
    );
  });
  return bind(server, address, option);
}

/** Starts a server on the address that the flag `option` gave. */
export async function bind(
  server: Server,
  address: string,
  option: string,
  scheme = 'http',
): Promise<Listener> {
  const wanted = parseAddress(address, option);
  try {
    await once(server.listen(wanted), 'listening');
  } catch (error) {
    throw new UserError(`cannot listen on ${address} (${messageOf(error)}); choose another with ${option}`);
  }
  const bound = server.address() as AddressInfo;
  const host = bound.family === 'IPv6' ? `[${bound.address}]` : bound.address;
  return {
    url: `${scheme}://${host === '[::]' || host === '0.0.0.0' ? '127.0.0.1' : host}:${bound.port}`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
