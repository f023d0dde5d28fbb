import { z } from 'zod';
import { withoutMarks } from '../api/marks.ts';
import type { KubeObject, StringMap } from '../api/object.ts';
import type { RegistrationSpec } from '../api/registration.ts';
import { UserError } from '../data/errors.ts';
import type { Json } from '../data/json.ts';
import { isObject } from '../data/json.ts';
import { truncate } from '../data/text.ts';
import { callEndpoint } from '../kube/endpoint.ts';
import type { Tokens } from '../kube/tokens.ts';

export type Verb = 'observe' | 'create' | 'update' | 'delete';
/** `exists` and `upToDate` mean something only in the answer to observe. Details are base64. */
export type Answer = { exists: boolean; upToDate: boolean; details: StringMap };

export const EXTERNAL_NAME = 'crossplane.io/external-name';

const FIELDS = { observe: 'externalObservation', create: 'externalCreation', update: 'externalUpdate' };

// Go writes null for an empty map, and leaves out what is false.
const external = z.object({
  resourceExists: z.boolean().nullish(),
  resourceUpToDate: z.boolean().nullish(),
  connectionDetails: z.record(z.string().regex(/^[-._a-zA-Z0-9]{1,253}$/), z.base64().nullable()).nullish(),
});

export function readAnswer(verb: Verb, reply: Json): Answer {
  const body = reply ?? {};
  if (!isObject(body)) throw new UserError(`/${verb} did not answer with a JSON object`);
  const failure = body['errMessage'] ?? '';
  if (failure !== '') {
    const message = typeof failure === 'string' ? truncate(failure, 500) : 'errMessage is not a string';
    throw new UserError(`/${verb} failed: ${message}`);
  }
  if (verb === 'delete') return { exists: false, upToDate: false, details: {} };
  // Reading a stray reply as "does not exist" would create a second resource, or let go of a live one.
  const parsed = external.safeParse(body[FIELDS[verb]] ?? (verb === 'observe' ? undefined : {}));
  if (!parsed.success) {
    const path = [FIELDS[verb], ...(parsed.error.issues[0]?.path ?? [])].join('.');
    throw new UserError(`/${verb} answered without a valid ${truncate(path, 200)}`);
  }
  const { resourceExists, resourceUpToDate, connectionDetails } = parsed.data;
  const details = Object.entries(connectionDetails ?? {}).map(([key, value]) => [key, value ?? ''] as const);
  return {
    exists: resourceExists === true,
    upToDate: resourceUpToDate === true,
    details: Object.fromEntries(details),
  };
}

/** What the resource is called outside the cluster. As in Crossplane, it starts as the object's name. */
export function externalNameOf({ metadata }: KubeObject): string {
  return metadata.annotations?.[EXTERNAL_NAME] || metadata.name;
}

export async function callFunction(
  spec: RegistrationSpec,
  tokens: Tokens,
  verb: Verb,
  object: KubeObject,
): Promise<Answer> {
  // A function that copies labels or annotations to its resource must not see a migration as a change.
  const { metadata, ...content } = withoutMarks(object);
  // A standby copy is never written, so it may lack the name that it will get once it is active.
  const annotations = { ...metadata.annotations, [EXTERNAL_NAME]: externalNameOf(object) };
  const managed = { ...content, metadata: { ...metadata, annotations, managedFields: undefined } };
  const reply = await callEndpoint({
    url: spec.endpoint.replace(/\/?(\?|$)/, `/${verb}$1`),
    body: { managed },
    caBundle: spec.caBundle,
    bearerToken: await tokens.read(spec.tokenSecretRef),
    timeoutMs: spec.timeoutSeconds * 1000,
    maxReplyBytes: spec.maxReplyBytes,
    emptyReplyOk: verb !== 'observe',
  });
  return readAnswer(verb, reply);
}
