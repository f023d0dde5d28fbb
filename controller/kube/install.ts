import { findCondition } from '../api/conditions.ts';
import { crdFor } from '../api/crd.ts';
import type { Crd } from '../api/custom-resource-definition.ts';
import { ALL_KINDS } from '../api/kinds.ts';
import type { KubeObject } from '../api/object.ts';
import { resourcesOfCrd } from '../api/shadow-crd.ts';
import { UserError } from '../data/errors.ts';
import type { KubeClient } from './client.ts';
import { findResource, isEstablished } from './discovery.ts';
import { CRDS, NAMESPACES } from './resources.ts';
import { waitOrFail } from './wait.ts';

const SERVED_WITHIN_MS = 60_000;

async function isServed(client: KubeClient, crd: KubeObject): Promise<boolean> {
  const stored = await client.get<Crd>(CRDS, crd.metadata);
  const names = findCondition(stored?.status?.conditions ?? [], 'NamesAccepted');
  if (names?.status === 'False') {
    throw new UserError(`CRD ${crd.metadata.name} cannot be served: ${names.message}`);
  }
  if (stored === undefined || !isEstablished(stored)) return false;
  const found = await Promise.all(resourcesOfCrd(crd).map((type) => findResource(client, type)));
  return !found.includes(undefined);
}

/** Applies server-side, which large CRDs need, and waits until discovery lists every kind. */
export async function applyCrds(client: KubeClient, crds: readonly KubeObject[]): Promise<void> {
  await Promise.all(crds.map((crd) => client.apply(CRDS, crd)));
  await awaitCrds(client, crds);
}

export async function awaitCrds(client: KubeClient, crds: readonly KubeObject[]): Promise<void> {
  for (const crd of crds) {
    await waitOrFail(`CRD ${crd.metadata.name} to be served`, () => isServed(client, crd), {
      timeoutMs: SERVED_WITHIN_MS,
    });
  }
}

export async function install(client: KubeClient, namespace: string): Promise<void> {
  const { apiVersion, kind } = NAMESPACES;
  await client.apply(NAMESPACES, { apiVersion, kind, metadata: { name: namespace } });
  await applyCrds(client, ALL_KINDS.map(crdFor));
}
