import { setMaxListeners } from 'node:events';
import { FIELD_MANAGER } from '../api/object.ts';
import { UserError } from '../data/errors.ts';
import { backoffMs, sleep } from './backoff.ts';
import { Connections } from './connections.ts';
import type { Credential } from './credentials.ts';
import { Credentials } from './credentials.ts';
import { ApiError, describeNetworkFailure, networkCode, parseStatus, TransportError } from './errors.ts';
import type { Reply, Stream } from './exchange.ts';
import { exchange } from './exchange.ts';
import type { Access, User } from './kubeconfig.ts';
import { Throttle } from './throttle.ts';

export type TransportOptions = {
  /** Requests a second, watches apart. Unlimited if absent or 0. */
  qps?: number;
  /** How long the server may leave a request without a byte of reply. */
  timeoutMs?: number;
  /** How long a watch may be silent before it is opened again. Bookmarks come once a minute. */
  watchSilenceMs?: number;
  /** Called for every attempt; `code` is 0 if no answer came. */
  onRequest?: (request: { verb: string; resource: string; code: number; seconds: number }) => void;
};

export type Method = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
export type Call = {
  method: Method;
  /** With its query string. */
  path: string;
  verb: string;
  resource: string;
  body?: string;
  contentType?: string;
  accept?: string;
  urgent?: boolean;
  signal?: AbortSignal;
  stream?: Stream;
};

const MAX_THROTTLED_ATTEMPTS = 10;
const MAX_READ_ATTEMPTS = 3;
const MAX_RETRY_AFTER_MS = 60_000;
/** What a pooled connection gives when the other end has closed it. */
const DROPPED = new Set(['UND_ERR_SOCKET', 'ECONNRESET', 'EPIPE']);

function fixedHeaders(user: User): string[] {
  const extra = Object.entries(user['as-user-extra'] ?? {});
  const headers: (readonly [string, string | null | undefined])[] = [
    ['user-agent', FIELD_MANAGER],
    ['impersonate-user', user.as],
    ['impersonate-uid', user['as-uid']],
    ...(user['as-groups'] ?? []).map((group) => ['impersonate-group', group] as const),
    ...extra.flatMap(([key, values]) =>
      values.map((value) => [`impersonate-extra-${encodeURIComponent(key)}`, value] as const),
    ),
  ];
  return headers.flatMap(([name, value]) => {
    if (value && /\p{Cc}/u.test(value)) throw new UserError(`the ${name} has a control character in it`);
    // Header values travel as bytes, and the server reads them as UTF-8.
    return value ? [name, Buffer.from(value).toString('latin1')] : [];
  });
}

/** Sends requests to one cluster: signs them, paces them, and repeats those that are safe to repeat. */
export class Transport {
  readonly server: string;
  readonly #options: TransportOptions;
  readonly #timeoutMs: number;
  readonly #closing = new AbortController();
  readonly #connections: Connections;
  readonly #credentials: Credentials;
  readonly #throttle: Throttle;
  readonly #headers: string[];
  readonly #origin: string;
  readonly #pathPrefix: string;

  constructor(access: Access, options: TransportOptions) {
    setMaxListeners(0, this.#closing.signal);
    this.#options = options;
    this.#timeoutMs = options.timeoutMs ?? 30_000;
    this.#connections = new Connections(access.cluster, this.#timeoutMs);
    this.#credentials = new Credentials(access, this.#closing.signal);
    this.#throttle = new Throttle(options.qps);
    this.#headers = fixedHeaders(access.user);
    this.#origin = this.#connections.server.origin;
    this.#pathPrefix = this.#connections.server.pathname.replace(/\/+$/, '');
    this.server = this.#origin + this.#pathPrefix;
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** Returns the body of a 2xx. A write is sent again only after a 401 or a 429, which prove that it did not run. */
  async send(call: Call): Promise<string> {
    let renewed = false;
    for (let attempt = 1; ; attempt++) {
      this.#checkWanted(call);
      if (!call.stream) await this.#throttle.admit(call.urgent ?? false);
      const credential = await this.#credentials.get();
      this.#checkWanted(call);
      const mayReread = call.method === 'GET' && !call.stream && attempt < MAX_READ_ATTEMPTS;
      let reply: Reply;
      try {
        reply = await this.#attempt(call, credential);
      } catch (error) {
        this.#checkWanted(call);
        if (error instanceof UserError) throw error;
        if (mayReread && DROPPED.has(networkCode(error))) continue;
        const message = `cannot reach the cluster at ${this.server}: ${describeNetworkFailure(error)}`;
        throw new TransportError(message, { cause: error });
      }
      if (reply.code >= 200 && reply.code < 300) return reply.body;
      const failure = this.#failure(call, reply);
      const retryAfterMs = reply.retryAfterMs ?? failure.retryAfterMs;
      const waitMs = Math.min(retryAfterMs ?? backoffMs(attempt, 5000), MAX_RETRY_AFTER_MS);
      if (reply.code === 401 && !renewed && (await this.#credentials.replace(credential))) {
        renewed = true;
      } else if (reply.code === 429 && attempt < MAX_THROTTLED_ATTEMPTS) {
        // A new CRD answers 429 while its cache warms up, which says nothing about the server's load.
        const warmingUp = failure.message.includes('(re)initializing');
        if (!warmingUp) this.#throttle.pause(waitMs);
        await this.#wait(call, warmingUp ? backoffMs(attempt, 5000) : waitMs);
      } else if (reply.code >= 500 && mayReread && retryAfterMs !== undefined) {
        await this.#wait(call, waitMs);
      } else {
        throw failure;
      }
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#throttle.releaseAll();
    await this.#connections.destroy();
  }

  #checkWanted(call: Call): void {
    if (this.closed.aborted) throw new TransportError(`the connection to ${this.server} has been closed`);
    if (call.signal?.aborted) throw new TransportError(`the request to ${this.server} was cancelled`);
  }

  #wait(call: Call, ms: number): Promise<void> {
    return sleep(ms, call.signal ? AbortSignal.any([call.signal, this.closed]) : this.closed);
  }

  async #attempt(call: Call, credential: Credential): Promise<Reply> {
    const headers = [...this.#headers, 'accept', call.accept ?? 'application/json'];
    if (call.body !== undefined) headers.push('content-type', call.contentType ?? 'application/json');
    if (credential.authorization) headers.push('authorization', credential.authorization);
    const options = {
      origin: this.#origin,
      servername: this.#connections.servername,
      method: call.method,
      path: this.#pathPrefix + call.path,
      headers,
      body: call.body,
      headersTimeout: this.#timeoutMs,
      bodyTimeout: call.stream ? (this.#options.watchSilenceMs ?? 90_000) : this.#timeoutMs,
    };
    const started = performance.now();
    let code = 0;
    const report = (): void => {
      const seconds = (performance.now() - started) / 1000;
      this.#options.onRequest?.({ verb: call.verb, resource: call.resource, code, seconds });
    };
    // A watch is counted when it opens: how long it then lasts is no latency.
    let opened = false;
    const stream = call.stream && {
      onData: (chunk: Buffer) => call.stream?.onData(chunk),
      onOpen: () => {
        [opened, code] = [true, 200];
        report();
        call.stream?.onOpen();
      },
    };
    try {
      const reply = await exchange(this.#connections.poolFor(credential), options, call.signal, stream);
      code = reply.code;
      return reply;
    } finally {
      if (!opened) report();
    }
  }

  #failure(call: Call, reply: Reply): ApiError {
    const status = parseStatus(reply.code, reply.body);
    if (status.code === 401) {
      status.message = `the cluster at ${this.server} rejected the credentials: sign in again, or check the kubeconfig's user`;
    } else if (status.code === 404 && !status.details?.name) {
      status.message = `the cluster does not serve ${call.resource || 'this path'} (${call.path.split('?')[0]})`;
    }
    return new ApiError(status);
  }
}
