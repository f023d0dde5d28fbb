import type { Tool, Tracker } from '../api/deploy-tools.ts';
import { TOOL_NAMES } from '../api/deploy-tools.ts';
import type { KubeObject } from '../api/object.ts';
import { ARGO_CD } from './argo-cd.ts';
import type { Deployer } from './deployer.ts';
import { toolWrites } from './deployer.ts';
import { FLUX } from './flux.ts';
import { HELM } from './helm.ts';

export const DEPLOYERS: Record<Tool, Deployer> = { Helm: HELM, ArgoCD: ARGO_CD, Flux: FLUX };

export function hasController({ metadata }: KubeObject): boolean {
  return metadata.ownerReferences?.some(({ controller }) => controller) ?? false;
}

/** Operators copy labels and annotations to what they own, so on an owned object those prove nothing. */
export function trackersOf(object: KubeObject): Tracker[] {
  return TOOL_NAMES.filter((tool) => !hasController(object) || toolWrites(object, tool).length > 0).flatMap(
    (tool) => DEPLOYERS[tool].trackerOf(object) ?? [],
  );
}
