import { once } from 'node:events';
import type { Socket } from 'node:net';
import { connect as connectTcp, isIP } from 'node:net';
import type { SecureContext } from 'node:tls';
import { checkServerIdentity, connect as connectTls, createSecureContext } from 'node:tls';
import type { Dispatcher } from 'undici';
import { Client, Pool, ProxyAgent } from 'undici';
import { networkError } from './errors.ts';
import { trusting } from './trust.ts';

/** Below the idle limits of the API server (90 s) and of common load balancers (60 s). */
const KEEP_ALIVE_MS = 30_000;
const TCP_KEEP_ALIVE_MS = 60_000;
const DEFAULT_PORTS: Record<string, number> = { 'http:': 80, 'https:': 443 };
const SOCKS_PORT = 1080;

/** How to reach one server. */
export type Route = {
  server: URL;
  proxy: URL | undefined;
  /** Present for an https:// server. */
  tls: { secureContext: SecureContext; servername?: string; insecure?: boolean } | undefined;
  timeoutMs: number;
};

function addressOf(url: URL): { host: string; port: number } {
  const port = Number(url.port) || (DEFAULT_PORTS[url.protocol] ?? SOCKS_PORT);
  return { host: url.hostname.replace(/^\[|\]$/g, ''), port };
}

export function basicAuthorization(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

function loginOf(proxy: URL): [username: string, password: string] {
  return [decodeURIComponent(proxy.username), decodeURIComponent(proxy.password)];
}

/** As in Go, socks5 and socks5h are the same: the proxy looks the name up. */
async function throughSocks({ server, timeoutMs }: Route, proxy: URL): Promise<Socket> {
  const { SocksClient } = await import('socks');
  const [userId, password] = loginOf(proxy);
  const { socket } = await SocksClient.createConnection({
    command: 'connect',
    proxy: { ...addressOf(proxy), type: 5, userId, password },
    destination: addressOf(server),
    timeout: timeoutMs,
  });
  return socket;
}

async function throughTunnel({ server, tls, timeoutMs }: Route, proxy: URL): Promise<Socket> {
  // Go checks an https:// proxy against the same authorities as the server.
  const trust = proxy.protocol === 'https:' && {
    secureContext: tls?.secureContext ?? createSecureContext(trusting(undefined)),
    rejectUnauthorized: !tls?.insecure,
  };
  const client = new Client(proxy.origin, {
    connect: { ...trust, timeout: timeoutMs },
    headersTimeout: timeoutMs,
  });
  const host = `${server.hostname}:${addressOf(server).port}`;
  const login = proxy.username && { 'proxy-authorization': basicAuthorization(...loginOf(proxy)) };
  try {
    const { socket, statusCode } = await client.connect({ path: host, headers: { host, ...login } });
    if (statusCode === 200) return socket as Socket;
    socket.on('error', () => undefined).destroy();
    throw new Error(`the proxy ${proxy.host} answered ${statusCode}`);
  } finally {
    void client.destroy();
  }
}

async function ready(
  socket: Socket,
  event: string,
  { timeoutMs }: Route,
  signal?: AbortSignal,
): Promise<void> {
  const timer = setTimeout(() => socket.destroy(networkError('UND_ERR_CONNECT_TIMEOUT')), timeoutMs);
  try {
    await once(socket, event, { signal });
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

async function reach(route: Route, signal?: AbortSignal): Promise<Socket> {
  const { proxy } = route;
  if (proxy) return (proxy.protocol.startsWith('socks') ? throughSocks : throughTunnel)(route, proxy);
  const socket = connectTcp(addressOf(route.server));
  await ready(socket, 'connect', route, signal);
  return socket;
}

/** A connection to the server, through the proxy and the TLS handshake. `protocols` are offered by ALPN. */
export async function dial(route: Route, protocols: string[], signal?: AbortSignal): Promise<Socket> {
  const socket = (await reach(route, signal)).setNoDelay().setKeepAlive(true, TCP_KEEP_ALIVE_MS);
  if (!route.tls) return socket;
  const name = route.tls.servername || addressOf(route.server).host;
  const secured = connectTls({
    socket,
    secureContext: route.tls.secureContext,
    servername: isIP(name) ? undefined : name,
    checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
    rejectUnauthorized: !route.tls.insecure,
    ALPNProtocols: protocols,
  });
  await ready(secured, 'secureConnect', route, signal);
  return secured;
}

/** Pooled HTTP/1.1 connections along a route. */
export function http1Pool(route: Route, signal?: AbortSignal): Dispatcher {
  const options = { keepAliveTimeout: KEEP_ALIVE_MS };
  // Proxies commonly allow tunnels only to port 443, so plain HTTP is handed to them as it is.
  if (!route.tls && route.proxy?.protocol === 'http:') {
    return new ProxyAgent({ ...options, uri: route.proxy.href, proxyTunnel: false });
  }
  return new Pool(route.server.origin, {
    ...options,
    connect: (_, done) =>
      void dial(route, ['http/1.1'], signal).then(
        (socket) => done(null, socket),
        (error: Error) => done(error, null),
      ),
  });
}
