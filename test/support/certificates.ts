import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export type Issued = { cert: string; key: string; certFile: string; keyFile: string };

/** Makes NAME.crt and NAME.key with openssl. Without `names` it is an authority, and without `by` self-signed. */
export function issue(
  folder: string,
  name: string,
  { by, names }: { by?: Issued; names?: string } = {},
): Issued {
  const [certFile, keyFile] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
  const args = [
    ...`req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name}`.split(' '),
    '-keyout',
    keyFile,
    '-out',
    certFile,
    ...(by ? ['-CA', by.certFile, '-CAkey', by.keyFile] : []),
    ...(names ? ['-addext', `subjectAltName=${names}`, '-addext', 'basicConstraints=CA:FALSE'] : []),
  ];
  execFileSync('openssl', args, { stdio: 'ignore' });
  return { cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8'), certFile, keyFile };
}
