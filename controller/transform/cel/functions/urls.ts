import type { CelMap } from '../values.ts';
import { Opaque } from '../values.ts';
import type { Extension } from './types.ts';
import { strictly } from './types.ts';

// Node's URL cannot serve: it lower-cases the host, drops a default port and resolves `..`. Go keeps all three.
const PARTS =
  /^(?:(?<scheme>[a-z][a-z\d+.-]*):)?(?:\/\/(?:[^/?#]*@)?(?<host>[^/?#]*))?(?<path>[^?#]*)(?:\?(?<query>[^#]*))?/i;
const HOST = /^(?:\[(?<address>[^\]\s]*)\]|(?<name>[^\s:[\]\\^`{|}]*))(?::(?<port>\d*))?$/;
const BAD_ESCAPE = /%(?![\da-f]{2})/i;
const ESCAPED_PATH = /^[\w\-.~!$&'()*+,;=:@/%[\]]*$/;

type Parts = Partial<Record<'scheme' | 'host' | 'path' | 'query' | 'address' | 'name' | 'port', string>>;

class Url extends Opaque {
  readonly identity: string;
  readonly parts: Parts;

  constructor(text: string, parts: Parts) {
    super();
    this.identity = text;
    this.parts = parts;
  }

  toString(): string {
    return this.identity;
  }
}

/** An absolute URL, or an absolute path. */
function parseUrl(text: string): Url | undefined {
  const parts: Parts = PARTS.exec(text)?.groups ?? {};
  const host = HOST.exec(parts.host ?? '')?.groups;
  const isAbsolute = parts.scheme !== undefined || text.startsWith('/');
  if (!host || !isAbsolute || /\p{Cc}/u.test(text) || BAD_ESCAPE.test(parts.path ?? '')) return undefined;
  return new Url(text, { ...parts, ...host });
}

function escapedPath({ parts: { path = '' } }: Url): string {
  // What follows `mailto:` is no path.
  if (!path.startsWith('/')) return '';
  if (ESCAPED_PATH.test(path)) return path;
  const escape = (character: string): string =>
    Buffer.from(character).toString('hex').toUpperCase().replace(/../g, '%$&');
  return decodeURIComponent(path).replace(/[^\w\-.~$&+,/:;=@]/gu, escape);
}

function queryOf({ parts }: Url): CelMap {
  const query = new Map<string, string[]>();
  for (const [key, value] of new URLSearchParams(parts.query)) {
    if (!query.get(key)?.push(value)) query.set(key, [value]);
  }
  return query;
}

export const urls: Extension = {
  types: { URL: Url },
  functions: {
    'url(string): URL': strictly('an absolute URL or path', parseUrl),
    'isURL(string): bool': (text: string) => parseUrl(text) !== undefined,
    'URL.getScheme(): string': ({ parts }: Url) => parts.scheme?.toLowerCase() ?? '',
    'URL.getHost(): string': ({ parts }: Url) => parts.host ?? '',
    'URL.getHostname(): string': ({ parts }: Url) => parts.address ?? parts.name ?? '',
    'URL.getPort(): string': ({ parts }: Url) => parts.port ?? '',
    'URL.getEscapedPath(): string': escapedPath,
    'URL.getQuery(): dyn': queryOf,
  },
};
