// undici's HTTP/2 is not used: it fails every request in flight on a GOAWAY, which API servers send routinely,
// and it queues requests behind open watches once a connection has no stream left.
import type { ClientHttp2Session, ClientHttp2Stream, Settings } from 'node:http2';
import { connect, constants } from 'node:http2';
import type { Socket } from 'node:net';
import { networkCode, networkError, NOT_PROCESSED } from './errors.ts';
import type { Receiver, Request } from './exchange.ts';

/** What an API server allows by default, assumed until it says. */
const ASSUMED_STREAMS = 100;
const PING_INTERVAL_MS = 15_000;
/** The protocol's windows of 64 KiB would cost a large list a round trip for each. */
const WINDOW_BYTES = { stream: 4 << 20, connection: 64 << 20 };
const SESSION_MEMORY_MB = 1024;

function failureOf(stream: ClientHttp2Stream, error: Error | undefined): Error {
  if (stream.rstCode === constants.NGHTTP2_REFUSED_STREAM) return networkError(NOT_PROCESSED);
  return error && !networkCode(error).startsWith('ERR_HTTP2') ? error : networkError('UND_ERR_SOCKET');
}

/** One HTTP/2 connection. It ends itself when pings go unanswered, as a dead one would swallow every request. */
export class Http2Connection {
  readonly #session: ClientHttp2Session;
  #limit = ASSUMED_STREAMS;
  #streams = 0;

  constructor(origin: string, socket: Socket, onClose: () => void) {
    const session = connect(origin, {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: WINDOW_BYTES.stream },
      peerMaxConcurrentStreams: ASSUMED_STREAMS,
      maxSessionMemory: SESSION_MEMORY_MB,
    });
    this.#session = session;
    let answered = true;
    const pings = setInterval(() => {
      if (!answered) return session.destroy(networkError('UND_ERR_SOCKET'));
      answered = false;
      if (!session.destroyed) session.ping(() => (answered = true));
    }, PING_INTERVAL_MS).unref();
    session
      .on('connect', () => session.destroyed || session.setLocalWindowSize(WINDOW_BYTES.connection))
      .on(
        'remoteSettings',
        ({ maxConcurrentStreams }: Settings) => (this.#limit = maxConcurrentStreams ?? this.#limit),
      )
      // Each stream reports it.
      .on('error', () => undefined)
      .on('close', () => {
        clearInterval(pings);
        onClose();
      })
      .unref();
  }

  get hasRoom(): boolean {
    return !this.#session.closed && !this.#session.destroyed && this.#streams < this.#limit;
  }

  /** Returns how to cancel the request. */
  send(request: Request, receiver: Receiver): () => void {
    const { method, path, headers, body } = request;
    const stream = this.#session.request(
      { ...headers, ':method': method, ':path': path, 'content-length': body && Buffer.byteLength(body) },
      { endStream: body === undefined },
    );
    if (this.#streams++ === 0) this.#session.ref();
    let answered = false;
    let failure: Error | undefined;
    const cancel = (): void => stream.close(constants.NGHTTP2_CANCEL);
    const expire = (): void => {
      receiver.onError(networkError(answered ? 'UND_ERR_BODY_TIMEOUT' : 'UND_ERR_HEADERS_TIMEOUT'));
      cancel();
    };
    let timer = setTimeout(expire, request.headersTimeout);
    stream
      .on('response', (replyHeaders) => {
        answered = true;
        clearTimeout(timer);
        timer = setTimeout(expire, request.bodyTimeout);
        receiver.onStart(replyHeaders[':status'] ?? 0, replyHeaders);
      })
      .on('data', (chunk: Buffer) => {
        timer.refresh();
        receiver.onData(chunk);
      })
      .on('error', (error: Error) => (failure = error))
      .on('close', () => {
        clearTimeout(timer);
        if (--this.#streams === 0) this.#session.unref();
        // A stream that is cut short ends too, so only its code tells whether the reply is whole.
        if (answered && !failure && stream.rstCode === constants.NGHTTP2_NO_ERROR) receiver.onEnd();
        else receiver.onError(failureOf(stream, failure));
      });
    if (body !== undefined) stream.end(body);
    return cancel;
  }

  /** Takes no more requests, and lets those in flight run to their end. */
  close(): void {
    this.#session.close();
  }

  destroy(): void {
    this.#session.destroy(networkError('UND_ERR_SOCKET'));
  }
}
