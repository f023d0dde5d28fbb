import type { Dispatcher } from 'undici';
import { Pool, ProxyAgent } from 'undici';
import { UserError } from '../data/errors.ts';
import type { Credential } from './credentials.ts';
import { readPem } from './credentials.ts';
import type { Cluster } from './kubeconfig.ts';
import { proxyFromEnvironment } from './proxy.ts';

const CONNECT_TIMEOUT_MS = 10_000;
/** Below the idle limits of the API server (90 s) and of common load balancers (60 s). */
const KEEP_ALIVE_MS = 30_000;

function parseUrl(text: string, field: string, schemes: string[]): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && schemes.includes(url.protocol.slice(0, -1))) return url;
  throw new UserError(`the cluster's ${field} must be a URL with the scheme ${schemes.join(' or ')}`);
}

/** The pooled connections to one cluster. A new client certificate gets a new pool. */
export class Connections {
  readonly server: URL;
  readonly servername: string | undefined;
  readonly #proxy: URL | undefined;
  readonly #tls: { ca?: string; servername?: string; rejectUnauthorized: boolean; timeout: number };
  readonly #pools: Dispatcher[] = [];
  #identity: Credential | undefined;

  constructor(cluster: Cluster, timeoutMs: number) {
    const server = cluster.server ?? '';
    this.server = parseUrl(server.includes('://') ? server : `https://${server}`, 'server', [
      'https',
      'http',
    ]);
    this.servername = cluster['tls-server-name'] || undefined;
    const proxy = cluster['proxy-url'] || proxyFromEnvironment(this.server, process.env);
    this.#proxy = proxy ? parseUrl(proxy, 'proxy-url', ['http', 'https', 'socks5']) : undefined;
    this.#tls = {
      ca: readPem(cluster['certificate-authority-data'], cluster['certificate-authority']),
      servername: this.servername,
      rejectUnauthorized: !cluster['insecure-skip-tls-verify'],
      timeout: Math.min(timeoutMs, CONNECT_TIMEOUT_MS),
    };
  }

  poolFor(credential: Credential): Dispatcher {
    const { cert, key } = credential;
    const current = this.#pools.at(-1);
    if (current && cert === this.#identity?.cert && key === this.#identity?.key) return current;
    const tls = { ...this.#tls, cert, key };
    const options = { keepAliveTimeout: KEEP_ALIVE_MS };
    const pool = this.#proxy
      ? new ProxyAgent({ ...options, uri: this.#proxy.href, requestTls: tls })
      : new Pool(this.server.origin, { ...options, connect: tls });
    this.#identity = credential;
    this.#pools.push(pool);
    // Requests and watches on the old certificate run to their end.
    current?.close(() => this.#pools.splice(this.#pools.indexOf(current), 1));
    return pool;
  }

  async destroy(): Promise<void> {
    await Promise.allSettled(this.#pools.map((pool) => pool.destroy()));
  }
}
