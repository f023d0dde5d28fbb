import { setImmediate } from 'node:timers/promises';
import type { AppMigration } from '../../api/app-migration.ts';
import type { KubeObject, ObjectName, Resource } from '../../api/object.ts';
import { groupKind, objectKey } from '../../api/object.ts';
import { messageOf, UserError } from '../../data/errors.ts';
import { MultiMap } from '../../data/multimap.ts';
import { summarize } from '../../data/text.ts';
import type { KubeClient } from '../../kube/client.ts';
import { canI } from '../../kube/identity.ts';
import { inParallel } from '../../kube/parallel.ts';
import { AUTOSCALERS, EVERY_KIND } from '../../kube/resources.ts';
import type { Kinds } from '../../kube/scan.ts';
import { describeUnlisted } from '../../kube/scan.ts';
import { waitFor } from '../../kube/wait.ts';
import type { Reference } from '../../references/find.ts';
import { findReferences, referentOf } from '../../references/find.ts';
import { canNameObjects, scanReferences } from '../../references/scan.ts';
import type { Setup } from '../model/setup.ts';
import { oldNamesIn } from '../model/setup.ts';
import type { MigrationCache } from './cache.ts';
import { childResources } from './child-index.ts';
import { ScanPending } from './shared-scan.ts';

type Holder = ObjectName & { resource: Resource };

type Scan = {
  /** The requests to complete that had been made when it began. */
  covers: Set<string>;
  expiresAt: number;
  /** By the key of the source that they name. */
  holders: MultiMap<string, Holder>;
  unlisted: string[];
};

/** Long enough for a large batch. A reference that is made after its app was asked to complete may be missed. */
const MAX_AGE_MS = 5 * 60_000;
const MAX_AGE_IF_INCOMPLETE_MS = 5000;
/** `complete --all` makes its requests one after another, so a scan waits for a pause between them. */
const GATHERING = { intervalMs: 200, timeoutMs: 10_000 };
const OBJECTS_PER_TURN = 500;

function requestOf({ metadata }: AppMigration): string {
  return `${metadata.uid} ${metadata.generation}`;
}

/**
 * Finds the objects that name originals. All apps that were asked to complete before a scan began share it. Its
 * result outlasts that of a `SharedScan`, since an app goes on to wait for the scan for children.
 */
export class ReferenceSearch {
  readonly #client: KubeClient;
  readonly #cache: MigrationCache;
  readonly #wake: (appName: string) => void;
  /** The request of each app that waits for a scan. */
  readonly #waiting = new Map<string, string>();
  #latest: Scan | undefined;

  constructor(client: KubeClient, cache: MigrationCache, wake: (appName: string) => void) {
    this.#client = client;
    this.#cache = cache;
    this.#wake = wake;
  }

  get isIdle(): boolean {
    return this.#waiting.size === 0;
  }

  /** The objects that named any of these keys in the scan, as they are now. Throws `ScanPending` until there is one. */
  async holdersOf(setup: Setup, appMigration: AppMigration, keys: readonly string[]): Promise<KubeObject[]> {
    const { holders, unlisted } = this.#scanFor(setup, appMigration);
    if (unlisted.length > 0) throw new UserError(`cannot search ${summarize(unlisted)} for references`);
    const found = new Map<string, KubeObject>();
    await inParallel([...new Set(keys.flatMap((key) => holders.get(key)))], async ({ resource, ...name }) => {
      const object = await this.#client.get(resource, name);
      if (object) found.set(objectKey(object), object);
    });
    return [...found.keys()].sort().flatMap((key) => found.get(key) ?? []);
  }

  #scanFor(setup: Setup, appMigration: AppMigration): Scan {
    const request = requestOf(appMigration);
    if (this.#latest?.covers.has(request) && Date.now() < this.#latest.expiresAt) return this.#latest;
    const isFirst = this.isIdle;
    this.#waiting.set(appMigration.spec.app, request);
    if (isFirst) void this.#run(setup);
    throw new ScanPending();
  }

  async #run(setup: Setup): Promise<void> {
    await this.#gather();
    // The watch may not have shown the request of an app that waits.
    const covers = new Set([...this.#requests(), ...this.#waiting.values()]);
    const holders: Scan['holders'] = new MultiMap();
    const unlisted = await this.#scan(setup, holders).catch((error: unknown) => [
      `the cluster (${messageOf(error)})`,
    ]);
    const maxAge = unlisted.length > 0 ? MAX_AGE_IF_INCOMPLETE_MS : MAX_AGE_MS;
    this.#latest = { covers, holders, unlisted, expiresAt: Date.now() + maxAge };
    const waiting = [...this.#waiting.keys()];
    this.#waiting.clear();
    for (const appName of waiting) this.#wake(appName);
  }

  #requests(): string[] {
    const all = this.#cache.apps().flatMap((app) => this.#cache.appMigrationsOf(app));
    return all.filter(({ spec }) => spec.state === 'Completed').map(requestOf);
  }

  async #gather(): Promise<void> {
    const counts: number[] = [];
    const hasPaused = (): boolean => {
      counts.push(this.#requests().length);
      return counts.at(-1) === counts.at(-2);
    };
    await waitFor(hasPaused, GATHERING);
  }

  /** Fills `holders`, and returns what could not be listed. */
  async #scan(setup: Setup, holders: Scan['holders']): Promise<string[]> {
    const note = (object: KubeObject, references: Reference[], resource: Resource): void => {
      const { name, namespace } = object.metadata;
      const holder = { resource, name, namespace };
      for (const key of references.flatMap((each) => referentOf(each, namespace) ?? []))
        holders.add(key, holder);
    };
    const unlisted = await this.#searchOthers(setup, note);
    const old = oldNamesIn(setup);
    let searched = 0;
    for (const kind of localKinds(setup)) {
      for (const object of this.#cache.objectsOf(kind)) {
        note(object, findReferences(object, old), kind.resource);
        if (++searched % OBJECTS_PER_TURN === 0) await setImmediate();
      }
    }
    return unlisted;
  }

  /** With `childKinds`, the role may allow few kinds, and only a failure of those holds a completion up. */
  async #searchOthers(setup: Setup, visit: Parameters<typeof scanReferences>[2]): Promise<string[]> {
    const client = this.#client;
    const required = setup.spec.childKinds?.length ? await childResources(client, setup) : undefined;
    let kinds: Kinds | undefined;
    if (required && !(await canI(client, { verb: 'list', resource: EVERY_KIND }))) {
      const autoscalers = (await canI(client, { verb: 'list', resource: AUTOSCALERS })) ? [AUTOSCALERS] : [];
      kinds = { resources: [...required.resources, ...autoscalers] };
    }
    const cached = new Set(localKinds(setup).map(({ resource }) => groupKind(resource)));
    const skip = (resource: Resource): boolean =>
      !canNameObjects(resource) || cached.has(groupKind(resource));
    const unlisted = await scanReferences(client, oldNamesIn(setup), visit, { kinds, skip });
    const requiredKinds = required?.resources.map(groupKind);
    return unlisted
      .filter(({ resource }) => !requiredKinds || (resource && requiredKinds.includes(groupKind(resource))))
      .map(describeUnlisted);
  }
}

/** The migrating kinds of the cluster that the originals are in. */
function localKinds({ kinds, remote }: Setup): Setup['kinds'] {
  return kinds.filter(({ side }) => side === 'Source' || !remote);
}
