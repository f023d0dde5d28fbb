import type { Tool, Tracker } from '../api/deploy-tools.ts';
import { TOOL_NAMES } from '../api/deploy-tools.ts';
import type { KubeObject, Resource } from '../api/object.ts';
import { messageOf } from '../data/errors.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasCode, isNotFound } from '../kube/errors.ts';
import { ARGO_CD } from './argo-cd.ts';
import type { Deployer, Inventory } from './deployer.ts';
import { toolWrites } from './deployer.ts';
import { FLUX } from './flux.ts';
import { HELM } from './helm.ts';

export const DEPLOYERS: Record<Tool, Deployer> = { Helm: HELM, ArgoCD: ARGO_CD, Flux: FLUX };

/** Names come from users' annotations, and go into paths and selectors. */
const NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;

export function hasController({ metadata }: KubeObject): boolean {
  return metadata.ownerReferences?.some(({ controller }) => controller) ?? false;
}

/** Operators copy labels and annotations to what they own, so on an owned object those prove nothing. */
export function trackersOf(object: KubeObject): Tracker[] {
  return TOOL_NAMES.filter((tool) => !hasController(object) || toolWrites(object, tool).length > 0).flatMap(
    (tool) => DEPLOYERS[tool].trackerOf(object) ?? [],
  );
}

/** Never throws: a read that fails is an inventory that says so. */
export async function readInventory(
  client: KubeClient,
  { name, ...tracker }: Tracker,
  kinds: readonly Resource[],
): Promise<Inventory> {
  if (name === undefined || ![name, ...tracker.namespaces].every((each) => NAME.test(each)))
    return { type: 'outOfSight', why: 'no label or annotation gives its name' };
  try {
    return await DEPLOYERS[tracker.tool].read(client, { ...tracker, name }, kinds);
  } catch (error) {
    if (isNotFound(error)) return { type: 'absent' };
    if (!hasCode(error, 403)) return { type: 'unknown', why: messageOf(error) };
    const remedy = `shadowshift rbac --deploy-tool ${tracker.tool.toLowerCase()}`;
    return { type: 'outOfSight', why: `the controller may not read it (see ${remedy})` };
  }
}
