import type { KubeObject, ObjectName, StringMap } from '../api/object.ts';
import { GROUP } from '../api/object.ts';
import { UserError } from '../data/errors.ts';
import { getOwn, isObject } from '../data/json.ts';
import type { KubeClient } from '../kube/client.ts';
import { SECRETS } from '../kube/resources.ts';

/** Not the engine's manager, so that the fence holds this reconciler off like any other operator. */
export const AS_FUNCTION = { fieldManager: `${GROUP}/function` };

export function secretNameOf({ spec, metadata }: KubeObject): ObjectName | undefined {
  const ref = isObject(spec) ? spec['writeConnectionSecretToRef'] : undefined;
  if (ref === undefined || ref === null) return undefined;
  const field = 'spec.writeConnectionSecretToRef';
  const name = isObject(ref) ? ref['name'] : undefined;
  const namespace = (isObject(ref) && ref['namespace']) || metadata.namespace;
  if (typeof name !== 'string' || name === '') throw new UserError(`${field} needs a name`);
  if (typeof namespace !== 'string') throw new UserError(`${field} needs a namespace`);
  if (namespace !== (metadata.namespace ?? namespace)) {
    throw new UserError(
      `${field}.namespace must be the object's own, ${metadata.namespace}; remove the field`,
    );
  }
  return { namespace, name };
}

/** The object's Secret, made empty if there is none. Somebody else's Secret is never taken over. */
export async function claimSecret(
  client: KubeClient,
  object: KubeObject,
  name: ObjectName,
): Promise<KubeObject> {
  const { apiVersion, kind, metadata } = object;
  const secret = await client.get(SECRETS, name);
  if (secret === undefined) {
    const owner = { apiVersion, kind, name: metadata.name, uid: metadata.uid ?? '', controller: true };
    const blank = { apiVersion: 'v1', kind: 'Secret', metadata: { ...name, ownerReferences: [owner] } };
    return client.create(SECRETS, blank, AS_FUNCTION);
  }
  if (secret.metadata.ownerReferences?.some(({ uid }) => uid === metadata.uid)) return secret;
  throw new UserError(
    `the Secret ${name.namespace}/${name.name} does not belong to this object; ` +
      'name another in spec.writeConnectionSecretToRef',
  );
}

/** Adds and updates keys but removes none: a password is often told only once, by /create. */
export async function fillSecret(client: KubeClient, secret: KubeObject, details: StringMap): Promise<void> {
  const existing = isObject(secret['data']) ? secret['data'] : {};
  if (Object.entries(details).every(([key, value]) => getOwn(existing, key) === value)) return;
  const patch = { metadata: { uid: secret.metadata.uid }, data: details };
  await client.patch(SECRETS, secret.metadata, patch, AS_FUNCTION);
}
