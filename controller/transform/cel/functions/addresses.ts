import ipaddr from 'ipaddr.js';
import { Opaque } from '../values.ts';
import type { Extension } from './types.ts';
import { strictly } from './types.ts';

type Address = ipaddr.IPv4 | ipaddr.IPv6;

class Ip extends Opaque {
  readonly address: Address;

  constructor(address: Address) {
    super();
    this.address = address;
  }

  get identity(): string {
    return this.address instanceof ipaddr.IPv6 ? this.address.toRFC5952String() : this.address.toString();
  }

  toString(): string {
    return this.identity;
  }
}

class Cidr extends Opaque {
  readonly ip: Ip;
  readonly bits: number;

  constructor(ip: Ip, bits: number) {
    super();
    this.ip = ip;
    this.bits = bits;
  }

  get identity(): string {
    return `${this.ip.identity}/${this.bits}`;
  }

  toString(): string {
    return this.identity;
  }
}

/** Kubernetes refuses leading zeros, zones, and IPv4 written as IPv6. */
function parseIp(text: string): Ip | undefined {
  const isV6 = /^[\da-f:.]{2,45}$/i.test(text) && !/[\da-f]{5}/i.test(text) && ipaddr.IPv6.isValid(text);
  if (!isV6 && !ipaddr.IPv4.isValidFourPartDecimal(text)) return undefined;
  const address = ipaddr.parse(text);
  return address.range() === 'ipv4Mapped' ? undefined : new Ip(address);
}

function parseCidr(text: string): Cidr | undefined {
  const [, address = '', bits] = /^(.*)\/(0|[1-9]\d*)$/.exec(text) ?? [];
  const ip = parseIp(address);
  return ip && Number(bits) <= 8 * ip.address.toByteArray().length ? new Cidr(ip, Number(bits)) : undefined;
}

const ipOf = strictly('an IP address', parseIp);
const cidrOf = strictly('a CIDR, such as 10.0.0.0/8', parseCidr);

function containsIp({ ip, bits }: Cidr, { address }: Ip): boolean {
  return address.kind() === ip.address.kind() && address.match(ip.address, bits);
}

function containsCidr(outer: Cidr, inner: Cidr): boolean {
  return outer.bits <= inner.bits && containsIp(outer, inner.ip);
}

function masked({ ip, identity, bits }: Cidr): Cidr {
  const family = ip.address.kind() === 'ipv4' ? ipaddr.IPv4 : ipaddr.IPv6;
  return new Cidr(new Ip(family.networkAddressFromCIDR(identity)), bits);
}

function within(...ranges: string[]): (ip: Ip) => boolean {
  const cidrs = ranges.map(cidrOf);
  return (ip) => cidrs.some((cidr) => containsIp(cidr, ip));
}

const isUnspecified = within('0.0.0.0/32', '::/128');
const isLoopback = within('127.0.0.0/8', '::1/128');
const isLinkLocalUnicast = within('169.254.0.0/16', 'fe80::/10');
const isForMany = within('224.0.0.0/4', '255.255.255.255/32', 'ff00::/8');

export const addresses: Extension = {
  types: { IP: Ip, CIDR: Cidr },
  functions: {
    'ip(string): IP': ipOf,
    'isIP(string): bool': (text: string) => parseIp(text) !== undefined,
    'ip_isCanonical(string): bool': (text: string) => ipOf(text).identity === text,
    'string(IP): string': String,
    'IP.family(): int': ({ address }: Ip) => (address.kind() === 'ipv4' ? 4n : 6n),
    'IP.isUnspecified(): bool': isUnspecified,
    'IP.isLoopback(): bool': isLoopback,
    'IP.isLinkLocalUnicast(): bool': isLinkLocalUnicast,
    'IP.isLinkLocalMulticast(): bool': (ip: Ip) => /^(224\.0\.0\.|ff[\da-f]2:)/.test(ip.identity),
    'IP.isGlobalUnicast(): bool': (ip: Ip) =>
      ![isUnspecified, isLoopback, isLinkLocalUnicast, isForMany].some((is) => is(ip)),
    'cidr(string): CIDR': cidrOf,
    'isCIDR(string): bool': (text: string) => parseCidr(text) !== undefined,
    'string(CIDR): string': String,
    'CIDR.containsIP(IP): bool': containsIp,
    'CIDR.containsIP(string): bool': (cidr: Cidr, text: string) => containsIp(cidr, ipOf(text)),
    'CIDR.containsCIDR(CIDR): bool': containsCidr,
    'CIDR.containsCIDR(string): bool': (cidr: Cidr, text: string) => containsCidr(cidr, cidrOf(text)),
    'CIDR.ip(): IP': ({ ip }: Cidr) => ip,
    'CIDR.masked(): CIDR': masked,
    'CIDR.prefixLength(): int': ({ bits }: Cidr) => BigInt(bits),
  },
};
