import type { Dispatcher } from 'undici';

/** Takes a successful reply piece by piece. A throw from either method ends the exchange. */
export type Stream = { onOpen(): void; onData(chunk: Buffer): void };
export type Reply = { code: number; body: string; retryAfterMs?: number };

function parseRetryAfter(header: string | string[] | undefined): number | undefined {
  if (typeof header !== 'string') return undefined;
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return ms >= 0 ? ms : undefined;
}

/** One HTTP round trip on undici's lowest level, which builds no stream object per request. */
export function exchange(
  dispatcher: Dispatcher,
  options: Dispatcher.DispatchOptions,
  signal: AbortSignal | undefined,
  stream: Stream | undefined,
): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const reply: Reply = { code: 0, body: '' };
    const chunks: Buffer[] = [];
    let request: Dispatcher.DispatchController | undefined;
    const abort = (): void => {
      const error = new Error('the request was cancelled');
      request?.abort(error);
      reject(error);
    };
    signal?.addEventListener('abort', abort, { once: true });
    dispatcher.dispatch(options, {
      onRequestStart(controller) {
        request = controller;
        if (signal?.aborted) abort();
      },
      onResponseStart(_controller, code, headers) {
        reply.code = code;
        if (code === 200) stream?.onOpen();
        else reply.retryAfterMs = parseRetryAfter(headers['retry-after']);
      },
      onResponseData(controller, chunk) {
        if (!stream || reply.code !== 200) return void chunks.push(chunk);
        try {
          stream.onData(chunk);
        } catch (error) {
          controller.abort(error as Error);
        }
      },
      onResponseEnd() {
        signal?.removeEventListener('abort', abort);
        reply.body = ((chunks.length === 1 && chunks[0]) || Buffer.concat(chunks)).toString();
        resolve(reply);
      },
      onResponseError(_controller, error) {
        signal?.removeEventListener('abort', abort);
        reject(error);
      },
    });
  });
}
