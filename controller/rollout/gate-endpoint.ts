import type { PrometheusGate } from '../api/policy.ts';
import { UserError } from '../data/errors.ts';
import type { Json } from '../data/json.ts';
import { callEndpoint } from '../kube/endpoint.ts';
import type { Tokens } from '../kube/tokens.ts';

const MAX_REPLY_BYTES = 1_048_576;
const HEADER_NAME = /^[-!#$%&'*+.^_`|~0-9a-z]+$/;
/** They describe the body or the connection, which are not the policy's to choose. */
const FIXED_HEADERS =
  /^(content-(type|length)|accept-encoding|transfer-encoding|connection|keep-alive|upgrade|expect)$/;

type Access = Omit<PrometheusGate, 'address' | 'query' | 'min' | 'max'>;
export type GateSecrets = Pick<Tokens, 'read' | 'readBasicAuth'>;
type Caller = (secrets: GateSecrets, url: string, body?: Json) => Promise<Json>;

function headerProblem(name: string, value: string): string | undefined {
  if (!HEADER_NAME.test(name)) return 'is not a header name';
  if (name === 'authorization')
    return 'would be readable in the policy; use tokenSecretRef or basicAuthSecretRef';
  if (FIXED_HEADERS.test(name)) return 'cannot be set';
  return /^[ -~]*$/.test(value) ? undefined : 'must be one line of ASCII';
}

/** Checks how a gate reaches its server, and returns the function that calls it. */
export function gateCaller(access: Access, field: string): Caller {
  const { caBundle, tokenSecretRef, basicAuthSecretRef, timeoutSeconds } = access;
  if (tokenSecretRef && basicAuthSecretRef) {
    throw new UserError(`${field}: give tokenSecretRef or basicAuthSecretRef, not both`);
  }
  const entries = Object.entries(access.headers ?? {}).map(([name, value]) => {
    const problem = headerProblem(name.toLowerCase(), value);
    if (problem) throw new UserError(`${field}.headers: ${JSON.stringify(name)} ${problem}`);
    return [name.toLowerCase(), value] as const;
  });
  return async (secrets, url, body) => {
    const login = basicAuthSecretRef && { authorization: await secrets.readBasicAuth(basicAuthSecretRef) };
    return callEndpoint({
      url,
      body,
      caBundle,
      headers: { ...Object.fromEntries(entries), ...login },
      bearerToken: await secrets.read(tokenSecretRef),
      useProxyVariables: true,
      timeoutMs: timeoutSeconds * 1000,
      maxReplyBytes: MAX_REPLY_BYTES,
    });
  };
}
