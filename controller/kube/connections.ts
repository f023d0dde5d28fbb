import { setMaxListeners } from 'node:events';
import type { TLSSocket } from 'node:tls';
import { createSecureContext } from 'node:tls';
import type { Dispatcher } from 'undici';
import { messageOf, UserError } from '../data/errors.ts';
import type { Credential } from './credentials.ts';
import type { Route } from './dial.ts';
import { dial, http1Pool } from './dial.ts';
import type { Receiver, Request, Sender } from './exchange.ts';
import { http1Sender } from './exchange.ts';
import { Http2Connection } from './http2.ts';
import type { Cluster } from './kubeconfig.ts';
import { readPem, serverUrl } from './kubeconfig.ts';
import { parseProxy, proxyFromEnvironment } from './proxy.ts';
import { trusting } from './trust.ts';

const CONNECT_TIMEOUT_MS = 10_000;

/** The connections of one client certificate: as few HTTP/2 ones as the streams need, or else HTTP/1.1. */
class Channel implements Sender {
  readonly pool: Dispatcher;
  readonly #route: Route;
  readonly #destroyed = new AbortController();
  readonly #connections = new Set<Http2Connection>();
  #http1: Sender | undefined;
  #dialing: Promise<void> | undefined;

  constructor(route: Route) {
    setMaxListeners(0, this.#destroyed.signal);
    this.#route = route;
    this.pool = http1Pool(route, this.#destroyed.signal);
    if (!route.tls || process.env['DISABLE_HTTP2']) this.#fallBack();
  }

  send(request: Request, receiver: Receiver): () => void {
    const sender = this.#http1 ?? [...this.#connections].find((connection) => connection.hasRoom);
    if (sender) return sender.send(request, receiver);
    let cancel: (() => void) | undefined;
    let cancelled = false;
    this.#dialing ??= this.#dial().finally(() => (this.#dialing = undefined));
    this.#dialing
      .then(() => (cancel = cancelled ? undefined : this.send(request, receiver)))
      .catch((error: Error) => receiver.onError(error));
    return () => {
      cancelled = true;
      cancel?.();
    };
  }

  /** Requests and watches run to their end. */
  async close(): Promise<void> {
    await this.#dialing;
    for (const connection of this.#connections) connection.close();
    await this.pool.close();
  }

  get isIdle(): boolean {
    return this.#connections.size === 0 && (this.pool as { destroyed?: boolean }).destroyed === true;
  }

  destroy(): Promise<void> {
    this.#destroyed.abort();
    for (const connection of this.#connections) connection.destroy();
    return this.pool.destroy();
  }

  #fallBack(): void {
    this.#http1 = http1Sender(this.pool, this.#route.server.origin);
  }

  async #dial(): Promise<void> {
    const socket = (await dial(this.#route, ['h2', 'http/1.1'], this.#destroyed.signal)) as TLSSocket;
    if (socket.alpnProtocol !== 'h2') {
      socket.destroy();
      return this.#fallBack();
    }
    const connection = new Http2Connection(this.#route.server.origin, socket, () =>
      this.#connections.delete(connection),
    );
    this.#connections.add(connection);
  }
}

/** The pooled connections to one cluster. A new client certificate gets new ones. */
export class Connections {
  readonly server: URL;
  readonly servername: string | undefined;
  readonly #cluster: Cluster;
  readonly #proxy: URL | undefined;
  readonly #ca: string | undefined;
  readonly #timeoutMs: number;
  #channels: Channel[] = [];
  #identity: Credential | undefined;

  constructor(cluster: Cluster, timeoutMs: number) {
    this.server = serverUrl(cluster);
    this.servername = cluster.tlsServerName || undefined;
    this.#cluster = cluster;
    const proxy = cluster.proxyUrl || proxyFromEnvironment(this.server, process.env);
    this.#proxy = proxy ? parseProxy(proxy) : undefined;
    this.#ca = readPem(cluster.caData, cluster.caFile);
    this.#timeoutMs = Math.min(timeoutMs, CONNECT_TIMEOUT_MS);
  }

  /** Speaks HTTP/2 if the server does. */
  senderFor(credential: Credential): Sender {
    return this.#channelFor(credential);
  }

  /** Speaks HTTP/1.1, which can stream a request's body and upgrade a connection. */
  poolFor(credential: Credential): Dispatcher {
    return this.#channelFor(credential).pool;
  }

  async destroy(): Promise<void> {
    await Promise.allSettled(this.#channels.map((channel) => channel.destroy()));
  }

  #channelFor(credential: Credential): Channel {
    const current = this.#channels.at(-1);
    if (current && credential.cert === this.#identity?.cert && credential.key === this.#identity?.key) {
      return current;
    }
    const tls = this.server.protocol === 'https:' ? this.#tlsFor(credential) : undefined;
    const channel = new Channel({ server: this.server, proxy: this.#proxy, tls, timeoutMs: this.#timeoutMs });
    this.#identity = credential;
    this.#channels = [...this.#channels.filter(({ isIdle }) => !isIdle), channel];
    current?.close().catch(() => undefined);
    return channel;
  }

  #tlsFor({ cert, key }: Credential): Route['tls'] {
    try {
      const secureContext = createSecureContext({ ...trusting(this.#ca), cert, key });
      return { secureContext, servername: this.servername, insecure: this.#cluster.skipTLSVerify };
    } catch (error) {
      throw new UserError(`the kubeconfig's client certificate or key cannot be used: ${messageOf(error)}`);
    }
  }
}
