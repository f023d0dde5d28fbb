import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { SecureContextOptions } from 'node:tls';
import { rootCertificates } from 'node:tls';

/** Where Debian, Fedora, openSUSE, RHEL and Alpine keep their roots. Node by itself reads none of them. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

/** Go skips what it cannot read, such as a dangling link or a subfolder. */
function unlessUnreadable(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}

function systemRoots(env: NodeJS.ProcessEnv): string[] {
  const read = (path: string | undefined): string[] =>
    path ? unlessUnreadable(() => [readFileSync(path, 'utf8')]) : [];
  const inFolders = (env['SSL_CERT_DIR']?.split(delimiter) ?? []).flatMap((folder) =>
    unlessUnreadable(() => readdirSync(folder).map((name) => join(folder, name))),
  );
  const bundle = env['SSL_CERT_FILE'] || SYSTEM_BUNDLES.find((path) => existsSync(path));
  return [
    ...(bundle ? read(bundle) : rootCertificates),
    ...[...inFolders, env['NODE_EXTRA_CA_CERTS']].flatMap(read),
  ];
}

/**
 * TLS options that trust as Go does: any certificate in `pem`, be it a root, an intermediate or the server's
 * own, and without `pem` the system's roots.
 */
export function trusting(pem: string | undefined): SecureContextOptions {
  return { ca: pem ?? systemRoots(process.env), allowPartialTrustChain: true };
}
