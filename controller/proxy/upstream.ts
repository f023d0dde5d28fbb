import type { Duplex, Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { Connections } from '../kube/connections.ts';
import type { Credential } from '../kube/credentials.ts';
import { Credentials } from '../kube/credentials.ts';
import type { Access } from '../kube/kubeconfig.ts';
import { fixedHeaders } from '../kube/transport.ts';
import type { Headers, Reply } from './http.ts';
import { Refusal } from './rewrite/refusal.ts';

export type Outgoing = { method: string; url: string; headers: Headers; body?: Buffer | Readable };
/** The server switched protocols, or answered as to any request. */
export type Upgraded = Reply & { socket?: Duplex };

const CONNECT_TIMEOUT_MS = 10_000;

/** The API server, reached with the proxy's credentials. It leaves retries and timeouts to the operator. */
export class Upstream {
  readonly #closing = new AbortController();
  readonly #connections: Connections;
  readonly #credentials: Credentials;
  readonly #impersonation: Headers;
  readonly #pathPrefix: string;

  constructor(access: Access) {
    this.#connections = new Connections(access.cluster, CONNECT_TIMEOUT_MS);
    this.#credentials = new Credentials(access, this.#closing.signal);
    const { 'user-agent': _, ...impersonation } = fixedHeaders(access.user);
    this.#impersonation = impersonation;
    this.#pathPrefix = this.#connections.server.pathname.replace(/\/+$/, '');
  }

  /** For replies that may be large, or have no end. */
  async stream(outgoing: Outgoing, signal: AbortSignal): Promise<Dispatcher.ResponseData> {
    const open = (credential: Credential): Promise<Dispatcher.ResponseData> =>
      this.#connections.poolFor(credential).request({ ...this.#options(outgoing, credential), signal });
    const credential = await this.#credentials.get();
    const reply = await open(credential);
    const isRenewed = reply.statusCode === 401 && (await this.#credentials.replace(credential));
    // A body that was streamed cannot be sent again.
    if (!isRenewed || outgoing.body !== undefined) return reply;
    await reply.body.dump();
    return open(await this.#credentials.get());
  }

  /** With `upgrade`, asks to switch to that protocol. */
  async fetch(outgoing: Outgoing, upgrade?: string): Promise<Upgraded> {
    const credential = await this.#credentials.get();
    const reply = await this.#exchange(outgoing, credential, upgrade);
    if (reply.code !== 401 || !(await this.#credentials.replace(credential))) return reply;
    return this.#exchange(outgoing, await this.#credentials.get(), upgrade);
  }

  close(): Promise<void> {
    this.#closing.abort();
    return this.#connections.destroy();
  }

  #options(
    { method, url, headers, body }: Outgoing,
    { authorization }: Credential,
  ): Dispatcher.DispatchOptions {
    if (
      'impersonate-user' in this.#impersonation &&
      Object.keys(headers).some((name) => name.startsWith('impersonate-'))
    ) {
      throw new Refusal('Impersonation', 'the proxy itself impersonates a user, so its caller cannot');
    }
    return {
      origin: this.#connections.server.origin,
      method,
      path: this.#pathPrefix + url,
      headers: { ...headers, ...this.#impersonation, authorization },
      body,
      headersTimeout: 0,
      bodyTimeout: 0,
    };
  }

  #exchange(outgoing: Outgoing, credential: Credential, upgrade: string | undefined): Promise<Upgraded> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let head = { code: 0, headers: {} };
      this.#connections.poolFor(credential).dispatch(
        { ...this.#options(outgoing, credential), upgrade },
        {
          onRequestStart: () => undefined,
          onRequestUpgrade: (_, code, headers, socket) =>
            resolve({ code, headers, bytes: Buffer.alloc(0), socket }),
          onResponseStart: (_, code, headers) => void (head = { code, headers }),
          onResponseData: (_, chunk) => void chunks.push(chunk),
          onResponseEnd: () => resolve({ ...head, bytes: Buffer.concat(chunks) }),
          onResponseError: (_, error) => reject(error),
        },
      );
    });
  }
}
