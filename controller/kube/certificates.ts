import { createPrivateKey, createPublicKey, generateKeyPairSync, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';

/** Both in PEM. */
export type KeyPair = { cert: string; key: string };

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 86_400_000;
/** Allows for a clock that is behind. */
const BACKDATE_MS = 3_600_000;

function newKey(): string {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: ALGORITHM.namedCurve });
  return privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
}

type Request = { subject: string; key: string; days: number; extensions: x509.Extension[] };

async function sign({ subject, key, days, extensions }: Request, issuer?: KeyPair): Promise<KeyPair> {
  const signer = createPrivateKey(issuer?.key ?? key).export({ type: 'pkcs8', format: 'der' });
  const certificate = await x509.X509CertificateGenerator.create({
    subject: `CN=${subject}`,
    issuer: issuer ? new x509.X509Certificate(issuer.cert).subjectName : `CN=${subject}`,
    notBefore: new Date(Date.now() - BACKDATE_MS),
    notAfter: new Date(Date.now() + days * DAY_MS),
    publicKey: createPublicKey(key).export({ type: 'spki', format: 'der' }),
    signingKey: await crypto.subtle.importKey('pkcs8', signer, ALGORITHM, false, ['sign']),
    signingAlgorithm: ALGORITHM,
    extensions,
  });
  return { cert: `${certificate.toString('pem')}\n`, key };
}

/** A certificate authority. Made again with the same name and `key`, it and its predecessor vouch for the same servers. */
export function makeAuthority(name: string, days: number, key = newKey()): Promise<KeyPair> {
  const extensions = [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ];
  return sign({ subject: name, key, days, extensions });
}

/** A serving certificate for these DNS names and IP addresses. Without an authority it is self-signed. */
export function makeServingPair(
  hosts: readonly string[],
  days: number,
  authority?: KeyPair,
): Promise<KeyPair> {
  const extensions = [
    new x509.SubjectAlternativeNameExtension(
      hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value })),
    ),
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
  ];
  return sign({ subject: 'shadowshift', key: newKey(), days, extensions }, authority);
}

/** Whether two thirds of its life are over. */
export function isDueForRenewal({ cert }: KeyPair, now: number): boolean {
  const { validFrom, validTo } = new X509Certificate(cert);
  return now > (Date.parse(validFrom) + 2 * Date.parse(validTo)) / 3;
}
