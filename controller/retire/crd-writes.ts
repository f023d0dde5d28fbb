import type { Crd } from '../api/custom-resource-definition.ts';
import { isTerminating } from '../api/object.ts';
import { UserError } from '../data/errors.ts';
import { equal } from '../data/json.ts';
import type { KubeClient } from '../kube/client.ts';
import { retryOnConflict, retryOnError } from '../kube/conflict.ts';
import { hasCode, isConflict } from '../kube/errors.ts';
import { CRDS } from '../kube/resources.ts';
import { waitOrFail } from '../kube/wait.ts';
import { isSealed, replaced, storageVersion } from './crd-stages.ts';

async function reread(client: KubeClient, { metadata }: Crd): Promise<Crd> {
  const live = await client.get<Crd>(CRDS, metadata);
  if (live !== undefined && live.metadata.uid === metadata.uid) return live;
  throw new UserError(`somebody has deleted CRD ${metadata.name} meanwhile; run the command again`);
}

/** The API server writes a CRD's status by itself, so a conflict is routine. */
export function changeCrd(
  client: KubeClient,
  crd: Crd,
  change: (live: Crd) => Crd,
  options: { dryRun?: boolean; subresource?: string } = {},
): Promise<Crd> {
  return retryOnConflict(async () => {
    const live = await reread(client, crd);
    const wanted = change(live);
    return equal(wanted, live)
      ? live
      : client.update<Crd>(CRDS, wanted, { ...options, validation: 'Strict' });
  });
}

/** For a change that is safe only because the CRD was found empty, and has taken no write since. */
export function whileSealed(change: (live: Crd) => Crd): (live: Crd) => Crd {
  return (live) => {
    if (isSealed(live) && live.spec.versions.filter(({ served }) => served).length === 1) return change(live);
    throw new UserError(
      `somebody has applied CRD ${live.metadata.name} again; stop the tool that deploys it, and run the command again`,
    );
  };
}

export async function awaitDeletion(client: KubeClient, name: string): Promise<void> {
  await waitOrFail(`CRD ${name} to go`, async () => {
    const live = await client.get(CRDS, { name }, { metadataOnly: true });
    return live === undefined || !isTerminating(live);
  });
}

export async function deleteSealed(client: KubeClient, crd: Crd): Promise<void> {
  // A fence that has just been lifted guards its CRDs for a moment longer.
  const mayPass = (error: unknown): boolean =>
    isConflict(error) || (hasCode(error, 403) && error.message.includes('ValidatingAdmissionPolicy'));
  await retryOnError(mayPass, async () => {
    const { metadata } = whileSealed((live) => live)(await reread(client, crd));
    await client.delete(CRDS, metadata);
  });
  await awaitDeletion(client, crd.metadata.name);
}

export async function finishReplacing(client: KubeClient, crd: Crd, next: Crd): Promise<void> {
  const status = { storedVersions: [storageVersion(next)] };
  await changeCrd(client, crd, (live) => ({ ...live, status: { ...live.status, ...status } }), {
    subresource: 'status',
  });
  await changeCrd(client, crd, (live) => replaced(live, next));
}
