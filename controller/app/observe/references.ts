import { setImmediate } from 'node:timers/promises';
import type { AppMigration } from '../../api/app-migration.ts';
import { SIDES } from '../../api/app-migration.ts';
import type { KubeObject, ObjectName, Resource } from '../../api/object.ts';
import { groupKind, objectKey } from '../../api/object.ts';
import { UserError } from '../../data/errors.ts';
import { MultiMap } from '../../data/multimap.ts';
import { summarize } from '../../data/text.ts';
import type { KubeClient } from '../../kube/client.ts';
import { listableResources } from '../../kube/discovery.ts';
import { canI } from '../../kube/identity.ts';
import { inParallel } from '../../kube/parallel.ts';
import { AUTOSCALERS, EVERY_KIND } from '../../kube/resources.ts';
import type { Kinds } from '../../kube/scan.ts';
import { describeUnlisted } from '../../kube/scan.ts';
import { findReferences, referentOf } from '../../references/find.ts';
import { canNameObjects, scanReferences } from '../../references/scan.ts';
import type { Setup } from '../model/setup.ts';
import { oldNamesIn } from '../model/setup.ts';
import type { MigrationCache } from './cache.ts';
import { childResources } from './child-index.ts';
import { KINDS_AT_ONCE, scopesOf } from './child-listing.ts';

type Holder = ObjectName & { resource: Resource };
type Visit = Parameters<typeof scanReferences>[2];

type Found = {
  /** The requests to complete that had been made when the search began. */
  covers: Set<string>;
  expiresAt: number;
  /** By the key of the source that they name. */
  holders: MultiMap<string, Holder>;
  unlisted: string[];
};

/** Long enough for a large batch. A reference that is made after its app was asked to complete may be missed. */
const MAX_AGE_MS = 5 * 60_000;
const OBJECTS_PER_TURN = 500;

function requestOf({ metadata }: AppMigration): string {
  return `${metadata.uid} ${metadata.generation}`;
}

/**
 * Finds the objects that name originals, as part of a scan for children. All apps that were asked to complete before a
 * search began share it, also those that go on to wait for a later scan.
 */
export class ReferenceSearch {
  readonly #client: KubeClient;
  readonly #cache: MigrationCache;
  /** The requests to complete that wait for a search. */
  readonly #wanted = new Set<string>();
  #latest: Found | undefined;

  constructor(client: KubeClient, cache: MigrationCache) {
    this.#client = client;
    this.#cache = cache;
  }

  /** The objects that named any of these keys in the search, as they are now. Throws `ScanPending` until there is one. */
  async holdersOf(appMigration: AppMigration, keys: readonly string[]): Promise<KubeObject[]> {
    const { covers, holders, unlisted } = await this.#foundFor(appMigration);
    if (unlisted.length > 0) {
      // The app's next attempt calls for a new search.
      covers.delete(requestOf(appMigration));
      throw new UserError(`cannot search ${summarize(unlisted)} for references`);
    }
    const found = new Map<string, KubeObject>();
    await inParallel([...new Set(keys.flatMap((key) => holders.get(key)))], async ({ resource, ...name }) => {
      const object = await this.#client.get(resource, name);
      if (object) found.set(objectKey(object), object);
    });
    return [...found.keys()].sort().flatMap((key) => found.get(key) ?? []);
  }

  /** A `Search`, which lists nothing unless an app waits for it. */
  async run(setup: Setup, visit: (object: KubeObject) => void): Promise<Resource[]> {
    if (this.#wanted.size === 0) return [];
    // The watch may not have shown the request of an app that waits.
    const covers = new Set([...this.#requests(), ...this.#wanted]);
    const holders: Found['holders'] = new MultiMap();
    const note: Visit = ({ metadata: { name, namespace } }, references, resource) => {
      for (const key of references.flatMap((each) => referentOf(each, namespace) ?? []))
        holders.add(key, { resource, name, namespace });
    };
    const { listed, unlisted } = await this.#searchOthers(setup, (object, references, resource) => {
      visit(object);
      note(object, references, resource);
    });
    await this.#searchMigrating(setup, note);
    this.#latest = { covers, holders, unlisted, expiresAt: Date.now() + MAX_AGE_MS };
    for (const request of covers) this.#wanted.delete(request);
    return listed;
  }

  async #foundFor(appMigration: AppMigration): Promise<Found> {
    const request = requestOf(appMigration);
    if (this.#latest?.covers.has(request) && Date.now() < this.#latest.expiresAt) return this.#latest;
    this.#wanted.add(request);
    const cache = this.#cache;
    const { app } = appMigration.spec;
    const owners = SIDES.flatMap((side) =>
      cache.keysOf(side, app).flatMap((key) => cache.get(side, key) ?? []),
    );
    return cache.children.scans.askAgain(app, scopesOf(owners));
  }

  #requests(): string[] {
    const all = this.#cache.apps().flatMap((app) => this.#cache.appMigrationsOf(app));
    return all.filter(({ spec }) => spec.state === 'Completed').map(requestOf);
  }

  async #searchMigrating(setup: Setup, visit: Visit): Promise<void> {
    const old = oldNamesIn(setup);
    let searched = 0;
    for (const kind of localKinds(setup)) {
      for (const object of this.#cache.objectsOf(kind)) {
        visit(object, findReferences(object, old), kind.resource);
        if (++searched % OBJECTS_PER_TURN === 0) await setImmediate();
      }
    }
  }

  /** With `childKinds`, the role may allow few kinds, and only a failure of those holds a completion up. */
  async #searchOthers(setup: Setup, visit: Visit): Promise<{ listed: Resource[]; unlisted: string[] }> {
    const client = this.#client;
    const required = setup.spec.childKinds?.length ? await childResources(client, setup) : undefined;
    const { resources, failed } = await searchableKinds(client, required?.resources);
    const cached = new Set(localKinds(setup).map(({ resource }) => groupKind(resource)));
    const wanted = resources.filter((each) => canNameObjects(each) && !cached.has(groupKind(each)));
    const options = { kinds: { resources: wanted, failed }, concurrency: KINDS_AT_ONCE, urgent: true };
    const unlisted = await scanReferences(client, oldNamesIn(setup), visit, options);
    const requiredKinds = required?.resources.map(groupKind);
    return {
      listed: wanted.filter((each) => !unlisted.some(({ resource }) => resource === each)),
      unlisted: unlisted
        .filter(({ resource }) => !requiredKinds || (resource && requiredKinds.includes(groupKind(resource))))
        .map(describeUnlisted),
    };
  }
}

async function searchableKinds(client: KubeClient, childKinds: Resource[] | undefined): Promise<Kinds> {
  if (childKinds === undefined || (await canI(client, { verb: 'list', resource: EVERY_KIND })))
    return listableResources(client);
  const autoscalers = (await canI(client, { verb: 'list', resource: AUTOSCALERS })) ? [AUTOSCALERS] : [];
  return { resources: [...childKinds, ...autoscalers] };
}

/** The migrating kinds of the cluster that the originals are in. */
function localKinds({ kinds, remote }: Setup): Setup['kinds'] {
  return kinds.filter(({ side }) => side === 'Source' || !remote);
}
