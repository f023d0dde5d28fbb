import { once } from 'node:events';
import { createServer, request, type Server as HttpServer } from 'node:http';
import {
  type AddressInfo,
  connect,
  createServer as createTcpServer,
  type Server,
  type Socket,
} from 'node:net';
import type { Duplex } from 'node:stream';

/** Serves on a free loopback port. `close` also ends the open connections. */
export async function listen(server: Server) {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  return { port: (server.address() as AddressInfo).port, close };
}

/** These proxies take every host name to mean loopback. */
function splice(client: Duplex, port: number, greeting: string | Buffer) {
  const upstream = connect(port, '127.0.0.1', () => {
    client.write(greeting);
    client.pipe(upstream).pipe(client);
  });
  upstream.on('error', () => client.destroy());
  client.on('error', () => {}).on('close', () => upstream.destroy());
}

/** Tunnels and forwards, and tells `note` the method, the host name and the login of each request. */
export function httpProxy(note: (line: string) => void, server: HttpServer = createServer()) {
  const target = ({ method, url = '', headers }: { method?: string; url?: string; headers: object }) => {
    const parsed = new URL(method === 'CONNECT' ? `http://${url}` : url);
    const login = atob(headers['proxy-authorization']?.slice('Basic '.length) ?? '');
    note(`proxy ${method} ${parsed.hostname} ${login}`.trim());
    return { port: Number(parsed.port), path: parsed.pathname + parsed.search };
  };
  return server
    .on('connect', (incoming, socket) => splice(socket, target(incoming).port, 'HTTP/1.1 200 OK\r\n\r\n'))
    .on('request', (incoming, reply) => {
      const { method, headers } = incoming;
      const outgoing = request({ host: '127.0.0.1', ...target(incoming), method, headers }, (answer) =>
        answer.pipe(reply.writeHead(answer.statusCode!, answer.headers)),
      );
      incoming.pipe(outgoing).on('error', () => reply.destroy());
    });
}

/** SOCKS 5, for destinations that are given by name. It asks for a login if the client offers one. */
export function socksProxy(note: (line: string) => void) {
  return createTcpServer(async (socket) => {
    const next = async () => ((await once(socket, 'data')) as [Buffer])[0];
    const textAt = (bytes: Buffer, at: number) => bytes.toString('utf8', at + 1, at + 1 + bytes[at]!);
    const offersLogin = (await next()).subarray(2).includes(2);
    socket.write(Buffer.from([5, offersLogin ? 2 : 0]));
    let login = '';
    if (offersLogin) {
      const bytes = await next();
      login = `${textAt(bytes, 1)}:${textAt(bytes, 2 + bytes[1]!)}`;
      socket.write(Buffer.from([1, 0]));
    }
    const wanted = await next();
    note(`socks ${textAt(wanted, 4)} ${login}`.trim());
    splice(socket, wanted.readUInt16BE(wanted.length - 2), Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
  });
}
