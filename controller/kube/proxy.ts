import { BlockList, isIP } from 'node:net';
import { UserError } from '../data/errors.ts';

const LOOPBACK = ['127.0.0.0/8', '::1/128'];
const SCHEMES = ['http', 'https', 'socks5', 'socks5h'];

function inSubnet(host: string, cidr: string): boolean {
  const [network = '', bits] = cidr.split('/');
  const version = isIP(host);
  if (version === 0 || version !== isIP(network) || !(Number(bits) <= (version === 4 ? 32 : 128)))
    return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const subnet = new BlockList();
  subnet.addSubnet(network, Number(bits), family);
  return subnet.check(host, family);
}

function exempts(entry: string, server: URL): boolean {
  const host = server.hostname.replace(/^\[|\]$/g, '');
  if (entry.includes('/')) return inSubnet(host, entry);
  const port = server.port || (server.protocol === 'https:' ? '443' : '80');
  const domain = entry.replace(/^\*?\./, '.');
  const suffix = domain.startsWith('.') ? domain : `.${domain}`;
  return entry === '*' || [host, `${host}:${port}`].some((name) => name === domain || name.endsWith(suffix));
}

/** HTTPS_PROXY, HTTP_PROXY and NO_PROXY as kubectl reads them. undici's reader knows no CIDR ranges. */
export function proxyFromEnvironment(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const read = (name: string): string | undefined => env[name] || env[name.toLowerCase()];
  const proxy = read(server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  const exemptions = (read('NO_PROXY') ?? '').toLowerCase().match(/[^\s,]+/g) ?? [];
  if (!proxy || server.hostname === 'localhost') return undefined;
  if ([...LOOPBACK, ...exemptions].some((entry) => exempts(entry, server))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

/** The message leaves the URL out, since it may hold a password. */
export function parseProxy(text: string): URL {
  const url = URL.parse(text);
  if (url && SCHEMES.includes(url.protocol.slice(0, -1))) return url;
  throw new UserError(
    `a proxy-url or proxy variable must be a URL with one of the schemes ${SCHEMES.join(', ')}`,
  );
}
