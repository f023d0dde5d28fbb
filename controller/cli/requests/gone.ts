import type { AppMigration } from '../../api/app-migration.ts';
import { readMark } from '../../api/marks.ts';
import type { KubeObject } from '../../api/object.ts';
import { groupKind, isTerminating } from '../../api/object.ts';
import type { KubeClient } from '../../kube/client.ts';
import { listableResources } from '../../kube/discovery.ts';
import { scanKinds } from '../../kube/scan.ts';

/** What is left on the old API where an app's AppMigration has gone. */
export type Remains = {
  /** The AppMigration as it was last seen. */
  last: AppMigration;
  /** Whether a source still carries the app's mark. */
  hasMarkedSource: boolean;
  hasActiveSource: boolean;
};

/** Undefined if the sources cannot be read. */
export type ReadRemains = (last: AppMigration) => Promise<Remains | undefined>;

async function listSources(
  client: KubeClient,
  kinds: readonly string[],
  namespace: string | undefined,
): Promise<KubeObject[] | undefined> {
  const resources = (await listableResources(client)).resources.filter((each) =>
    kinds.includes(groupKind(each)),
  );
  const sources: KubeObject[] = [];
  const unlisted = await scanKinds(client, (source) => sources.push(source), {
    kinds: { resources },
    list: () => ({ namespace }),
  });
  return unlisted.length === 0 && resources.length === kinds.length ? sources : undefined;
}

/** The apps that are asked about share their listings, so ask only about those that had gone before this call. */
export function remainsReader(client: KubeClient, controllerNamespace: string | undefined): ReadRemains {
  const listings = new Map<string, Promise<KubeObject[] | undefined>>();
  return async (last) => {
    const kinds = (last.status?.objects ?? []).flatMap(({ side, kind }) => (side === 'Source' ? kind : []));
    const namespace = last.metadata.namespace === controllerNamespace ? undefined : last.metadata.namespace;
    const key = `${namespace} ${kinds.join()}`;
    if (!listings.has(key)) listings.set(key, listSources(client, kinds, namespace));
    const sources = await listings.get(key);
    return (
      sources && {
        last,
        hasMarkedSource: sources.some((source) => readMark(source)?.app === last.spec.app),
        hasActiveSource: sources.some((source) => readMark(source) === undefined && !isTerminating(source)),
      }
    );
  };
}
