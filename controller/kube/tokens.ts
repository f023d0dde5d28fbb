import type { TokenSecretRef } from '../api/endpoint.ts';
import { UserError } from '../data/errors.ts';
import { getOwn, isObject } from '../data/json.ts';
import type { KubeClient } from './client.ts';
import { SECRETS } from './resources.ts';

const FRESH_MS = 10_000;

/** Reads bearer tokens from Secrets, and keeps each just long enough to spare a read per call. */
export class Tokens {
  readonly #client: KubeClient;
  readonly #known = new Map<string, { token: string; readAt: number }>();

  constructor(client: KubeClient) {
    this.#client = client;
  }

  async read(ref: TokenSecretRef | undefined): Promise<string | undefined> {
    if (ref === undefined) return undefined;
    const { namespace, name, key } = ref;
    const where = `key ${key} of the Secret ${namespace}/${name}`;
    const known = this.#known.get(where);
    if (known && Date.now() - known.readAt < FRESH_MS) return known.token;
    const data = (await this.#client.get(SECRETS, { namespace, name }))?.['data'];
    const encoded = isObject(data) ? getOwn(data, key) : undefined;
    const token = typeof encoded === 'string' ? Buffer.from(encoded, 'base64').toString().trim() : '';
    if (!/^[!-~]+$/.test(token)) {
      throw new UserError(`tokenSecretRef: ${where} is missing or is not a one-line token`);
    }
    this.#known.set(where, { token, readAt: Date.now() });
    return token;
  }
}
