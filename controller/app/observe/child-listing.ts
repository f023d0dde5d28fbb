import type { KubeObject, Resource } from '../../api/object.ts';
import { groupKind } from '../../api/object.ts';
import { UserError } from '../../data/errors.ts';
import { summarize } from '../../data/text.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Unlisted } from '../../kube/scan.ts';
import { describeUnlisted, scanKinds } from '../../kube/scan.ts';

/** A namespace. Undefined stands for the whole cluster. */
export type Scope = string | undefined;

/** Lists some kinds across the cluster for a purpose of its own, shows `visit` their objects, and returns those kinds. */
export type Search = (visit: (object: KubeObject) => void) => Promise<readonly Resource[]>;

const OBJECTS_PER_PAGE = 500;
/** Enough to use the default rate at 100 ms a request, and few enough that a handover hardly queues behind them. */
export const KINDS_AT_ONCE = 6;

/** A cluster-scoped owner may have children anywhere. */
export function scopesOf(owners: readonly KubeObject[]): Scope[] {
  const scopes = new Set(owners.map(({ metadata }) => metadata.namespace));
  return scopes.has(undefined) ? [undefined] : [...scopes];
}

/** Where to list a kind of about `size` objects: in each namespace, or across the cluster if that takes fewer requests. */
export function cheapestScopes(resource: Resource, size: number, scopes: ReadonlySet<Scope>): Scope[] {
  if (scopes.has(undefined)) return [undefined];
  if (!resource.namespaced) return [];
  return scopes.size <= Math.max(1, size / OBJECTS_PER_PAGE) ? [...scopes] : [undefined];
}

/** Lists every kind afresh in `scopes`, and throws if one cannot be read. It keeps `sizes`, by kind, up to date. */
export async function listEveryKind(
  client: KubeClient,
  {
    resources,
    sizes,
    scopes,
  }: { resources: readonly Resource[]; sizes: Map<string, number>; scopes: ReadonlySet<Scope> },
  visit: (object: KubeObject) => void,
): Promise<void> {
  const plan = new Map<Scope, Resource[]>();
  for (const resource of resources) {
    for (const scope of cheapestScopes(resource, sizes.get(groupKind(resource)) ?? 0, scopes))
      plan.set(scope, [...(plan.get(scope) ?? []), resource]);
  }
  const unlisted: Unlisted[] = [];
  for (const [namespace, kinds] of plan) {
    const counts = new Map<Resource, number>();
    const count = (object: KubeObject, resource: Resource): void => {
      counts.set(resource, (counts.get(resource) ?? 0) + 1);
      visit(object);
    };
    const list = { namespace, urgent: true };
    const options = { kinds: { resources: kinds }, list: () => list, concurrency: KINDS_AT_ONCE };
    unlisted.push(...(await scanKinds(client, count, options)));
    if (namespace === undefined) for (const each of kinds) sizes.set(groupKind(each), counts.get(each) ?? 0);
  }
  if (unlisted.length > 0) throw new UserError(`cannot list ${summarize(unlisted.map(describeUnlisted))}`);
}
