import { readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Server } from 'node:https';
import { createServer } from 'node:https';
import { createSecureContext } from 'node:tls';
import { messageOf, UserError } from '../data/errors.ts';
import { parseJson, stringifyJson } from '../data/json.ts';
import type { Converter } from './converter.ts';
import { answerReview } from './review.ts';

/** An unpaged list arrives as one review. */
const MAX_REVIEW_BYTES = 128 * 1024 * 1024;
const CERTIFICATE_POLL_MS = 1000;
/** Longer than the API server keeps an idle connection, so that it never writes to one just closed. */
const KEEP_ALIVE_MS = 120_000;

export type WebhookOptions = {
  convert: Converter;
  certFile: string;
  keyFile: string;
  log: { info(message: string): void; warn(message: string): void };
};

type KeyPair = { cert: string; key: string };

async function readKeyPair({ certFile, keyFile }: WebhookOptions, known?: KeyPair): Promise<KeyPair> {
  try {
    const [cert, key] = [await readFile(certFile, 'utf8'), await readFile(keyFile, 'utf8')];
    if (cert === known?.cert && key === known.key) return known;
    if (cert === '' || key === '') throw new Error('a file is empty');
    createSecureContext({ cert, key });
    return { cert, key };
  } catch (error) {
    throw new UserError(
      `${certFile} and ${keyFile} are not a PEM certificate and its key: ${messageOf(error)}`,
    );
  }
}

/** Polls, because a mounted Secret changes by a swap of symbolic links, which file watches miss. */
function followCertificate(server: Server, options: WebhookOptions, first: KeyPair): void {
  let current = first;
  let lastProblem = '';
  const reload = async (): Promise<void> => {
    try {
      const pair = await readKeyPair(options, current);
      lastProblem = '';
      if (pair === current) return;
      server.setSecureContext((current = pair));
      options.log.info('loaded the new certificate');
    } catch (error) {
      if (messageOf(error) !== lastProblem)
        options.log.warn(`keeping the old certificate: ${messageOf(error)}`);
      lastProblem = messageOf(error);
    }
  };
  const timer = setInterval(() => void reload(), CERTIFICATE_POLL_MS).unref();
  server.on('close', () => clearInterval(timer));
}

async function readBody(request: IncomingMessage): Promise<string | undefined> {
  if (Number(request.headers['content-length']) > MAX_REVIEW_BYTES) return undefined;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_REVIEW_BYTES) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

async function handle(
  request: IncomingMessage,
  response: ServerResponse,
  { convert, log }: WebhookOptions,
): Promise<void> {
  const text = (status: number, line: string): void =>
    void response
      .writeHead(status, { 'content-type': 'text/plain; charset=utf-8', connection: 'close' })
      .end(`${line}\n`);
  if (request.method === 'GET' && request.url === '/healthz') return text(200, 'ok');
  if (request.method !== 'POST') return text(405, 'POST a ConversionReview, or GET /healthz');
  try {
    const body = await readBody(request);
    if (body === undefined) return text(413, 'a review may have 128 MiB at most; list in pages');
    const answer = stringifyJson(answerReview(parseJson(body), convert, (message) => log.warn(message)));
    response.writeHead(200, { 'content-type': 'application/json' }).end(answer);
  } catch (error) {
    text(400, messageOf(error));
  }
}

/** A TLS server that answers ConversionReviews on any path. It is not listening yet. */
export async function createWebhookServer(options: WebhookOptions): Promise<Server> {
  const pair = await readKeyPair(options);
  const server = createServer(
    { ...pair, keepAliveTimeout: KEEP_ALIVE_MS },
    (request, response) => void handle(request, response, options),
  );
  followCertificate(server, options, pair);
  return server;
}
