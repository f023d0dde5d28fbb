import type { KubeObject } from '../../api/object.ts';
import { inParallel } from '../../kube/parallel.ts';
import { ownersOf } from '../model/owners.ts';
import type { Observer } from './observe.ts';
import { observeCached, observeFresh } from './observe.ts';

export type Inspection = { sources: KubeObject[]; targets: KubeObject[]; children: KubeObject[] };

/** An app's objects in full, read afresh. */
export async function inspect(of: Omit<Observer, 'reader'>): Promise<Inspection> {
  const { app, setup, cache, clients } = of;
  // Under another name, so that the app is told of anything new that this finds.
  const observer = { ...of, reader: '' };
  const seen = await observeFresh(observer, observeCached(observer), 'fresh');
  if (seen.childrenUnknown !== undefined) throw new Error(seen.childrenUnknown);
  const targetUids = new Set([...seen.stored.Target.values()].map(({ metadata }) => metadata.uid));
  // With a target cluster, those that stay behind say nothing of how the new side is doing.
  const relevant = [...seen.children.values()].filter(
    (child) => !setup.remote || ownersOf(child).some(({ uid }) => targetUids.has(uid)),
  );
  const children: KubeObject[] = [];
  await inParallel(relevant, async (child) => {
    const whole = await clients.Target.get(cache.children.of.Target.resourceOf(child), child.metadata);
    if (whole !== undefined) children.push(whole);
  });
  const own = new Set(cache.keysOf('Target', app));
  const targets = [...seen.stored.Target].flatMap(([key, target]) => (own.has(key) ? target : []));
  return { sources: [...seen.stored.Source.values()], targets, children };
}
