import type { BasicAuthSecretRef, TokenSecretRef } from '../api/endpoint.ts';
import { UserError } from '../data/errors.ts';
import type { Json } from '../data/json.ts';
import { getOwn, isObject } from '../data/json.ts';
import type { KubeClient } from './client.ts';
import { basicAuthorization } from './dial.ts';
import { SECRETS } from './resources.ts';

const FRESH_MS = 10_000;

/** One key of a Secret's `data`, decoded. */
export function secretValue(data: Json | undefined, key: string): string | undefined {
  const encoded = isObject(data) ? getOwn(data, key) : undefined;
  return typeof encoded === 'string' ? Buffer.from(encoded, 'base64').toString() : undefined;
}

/** Reads credentials from Secrets, and keeps each just long enough to spare a read per call. */
export class Tokens {
  readonly #client: KubeClient;
  readonly #known = new Map<string, { value: string; readAt: number }>();

  constructor(client: KubeClient) {
    this.#client = client;
  }

  async read(ref: TokenSecretRef | undefined): Promise<string | undefined> {
    if (ref === undefined) return undefined;
    const where = `tokenSecretRef: key ${ref.key} of the Secret ${ref.namespace}/${ref.name}`;
    return this.#derive(ref, where, (data) => {
      const token = secretValue(data, ref.key)?.trim() ?? '';
      if (!/^[!-~]+$/.test(token)) throw new UserError(`${where} is missing or is not a one-line token`);
      return token;
    });
  }

  /** The value of an Authorization header. */
  readBasicAuth(ref: BasicAuthSecretRef): Promise<string> {
    const where = `basicAuthSecretRef: the Secret ${ref.namespace}/${ref.name}`;
    return this.#derive(ref, where, (data) => {
      // `kubectl create secret --from-file` keeps the file's last line break.
      const [username, password] = ['username', 'password'].map((key) =>
        secretValue(data, key)?.replace(/\r?\n$/, ''),
      );
      if (username === undefined || password === undefined) {
        throw new UserError(`${where} is missing, or lacks the key username or password`);
      }
      return basicAuthorization(username, password);
    });
  }

  async #derive(
    { namespace, name }: BasicAuthSecretRef,
    where: string,
    derive: (data: Json | undefined) => string,
  ): Promise<string> {
    const known = this.#known.get(where);
    if (known && Date.now() - known.readAt < FRESH_MS) return known.value;
    const value = derive((await this.#client.get(SECRETS, { namespace, name }))?.['data']);
    this.#known.set(where, { value, readAt: Date.now() });
    return value;
  }
}
