import { readFileSync } from 'node:fs';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { createServer, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { ConnectOptions } from '../../controller/kube/config.ts';
import type { Cluster } from './cluster.ts';

/** Serves on a free loopback port until the running test ends, and gives the port. */
export async function listenForTest(server: Server): Promise<number> {
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}

/** The API server's own certificate, for a server that stands before it: credentials go only over TLS. */
export function servingCertificate({ caFile, folder }: Cluster['plane']) {
  return { cert: readFileSync(caFile), key: readFileSync(join(folder, 'apiserver.key')) };
}

export type Passing = {
  method: string;
  url: string;
  reply: ServerResponse;
  /** Sends the request on. With `onAnswer`, the server's answer goes there and not to the client. */
  forward: (onAnswer?: () => void) => void;
  refuse: (code: number, headers?: Record<string, string>) => void;
};

/** An HTTP/1.1 stop between a client and the real API server, where a test decides each request's fate. */
export async function startRelay(cluster: Cluster) {
  const { server, caFile } = cluster.plane;
  const ca = readFileSync(caFile);
  const open = new Set<{ answer: IncomingMessage; reply: ServerResponse }>();
  const http = createServer(servingCertificate(cluster.plane), (incoming, reply) => {
    const { method = '', url = '', headers } = incoming;
    relay.seen.push({ method, url, at: performance.now() });
    const forward = (onAnswer?: () => void) => {
      const outgoing = request(server + url, { method, headers, ca }, (answer) => {
        answer.on('error', () => reply.destroy());
        if (onAnswer) return void answer.resume().on('end', onAnswer);
        reply.writeHead(answer.statusCode!, answer.headers).flushHeaders();
        const stream = { answer, reply };
        open.add(stream);
        answer.pipe(reply).on('close', () => open.delete(stream));
      });
      reply.on('close', () => outgoing.destroy());
      incoming.pipe(outgoing).on('error', () => reply.destroy());
    };
    const refuse = (code: number, extra = {}) => reply.writeHead(code, extra).end('injected');
    relay.handle({ method, url, reply, forward, refuse });
  });
  const kubeconfig = cluster.plane.writeKubeconfig({
    server: `https://127.0.0.1:${await listenForTest(http)}`,
  });
  const relay = {
    kubeconfig,
    seen: [] as { method: string; url: string; at: number }[],
    handle: (passing: Passing): unknown => passing.forward(),
    /** Gives the next `times` requests whose method and URL match to `fault`, and forwards all others. */
    fail(pattern: RegExp, fault: (passing: Passing) => unknown, times = 1) {
      relay.handle = (passing) =>
        pattern.test(`${passing.method} ${passing.url}`) && times-- > 0 ? fault(passing) : passing.forward();
    },
    count: (pattern: RegExp) =>
      relay.seen.filter(({ method, url }) => pattern.test(`${method} ${url}`)).length,
    openReplies: () => open.size,
    /** Keeps the open replies open, but passes nothing more. */
    silence: () => open.forEach(({ answer }) => answer.unpipe().resume()),
    dropConnections: () => http.closeAllConnections(),
    async connect(options: ConnectOptions = {}) {
      const client = await cluster.connect({ ...options, kubeconfig });
      onTestFinished(() => client.close());
      return client;
    },
  };
  return relay;
}
