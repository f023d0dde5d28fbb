import PQueue from 'p-queue';
import type { KubeObject, Resource } from '../api/object.ts';
import { objectKey } from '../api/object.ts';
import { messageOf } from '../data/errors.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasCode, isConflict, isNotFound } from '../kube/errors.ts';

const CONCURRENCY = 16;
const PAGE_SIZE = 200;
const MAX_CONFLICTS = 10;

/** Objects are listed in the order of this text. */
export function positionOf({ metadata: { name, namespace } }: KubeObject): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** The metadata of all objects, in pages. If the list expires, it goes on after the last one seen. */
export async function* pagesOf(
  client: KubeClient,
  resource: Resource,
  pageSize = PAGE_SIZE,
): AsyncIterable<KubeObject[]> {
  let reached = '';
  for (let skipTo = ''; ; skipTo = reached) {
    try {
      for await (const page of client.pages(resource, { metadataOnly: true, pageSize })) {
        const items = page.items.filter((object) => positionOf(object) > skipTo);
        const last = items.at(-1);
        if (!last) continue;
        reached = positionOf(last);
        yield items;
      }
      return;
    } catch (error) {
      if (!hasCode(error, 410) || reached === skipTo) throw error;
    }
  }
}

/**
 * Runs a guarded write for each object, with a fresh read after a conflict. Returns the failures, so that
 * one object's trouble does not stop the others.
 */
export async function updateEach(
  client: KubeClient,
  resource: Resource,
  objects: KubeObject[],
  write: (object: KubeObject) => Promise<unknown>,
): Promise<string[]> {
  const update = async (listed: KubeObject): Promise<string[]> => {
    for (let conflicts = 0; ; conflicts += 1) {
      try {
        const object =
          conflicts === 0 ? listed : await client.get(resource, listed.metadata, { metadataOnly: true });
        if (object) await write(object);
        return [];
      } catch (error) {
        const isGone =
          isNotFound(error) && !(await client.get(resource, listed.metadata, { metadataOnly: true }));
        if (isGone) return [];
        if (!isConflict(error) || conflicts >= MAX_CONFLICTS)
          return [`${objectKey(listed)}: ${messageOf(error)}`];
      }
    }
  };
  const queue = new PQueue({ concurrency: CONCURRENCY });
  return (await queue.addAll(objects.map((object) => () => update(object)))).flat();
}
