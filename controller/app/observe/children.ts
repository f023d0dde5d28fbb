import type { Side } from '../../api/app-migration.ts';
import type { KubeObject } from '../../api/object.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Setup } from '../model/setup.ts';
import type { ChildIndexOptions, Missed } from './child-index.ts';
import { ChildIndex } from './child-index.ts';
import type { Scope, Search } from './child-listing.ts';
import { scopesOf } from './child-listing.ts';
import type { ScanOptions } from './shared-scan.ts';
import { SharedScan } from './shared-scan.ts';

export type Owners = Record<Side, readonly KubeObject[]>;
export type ChildIndexesOptions = ChildIndexOptions &
  Pick<ScanOptions<Scope, unknown>, 'isBusy' | 'wake'> & { search: Search };

/** Half of what listing a kind takes at the default rate. */
const GATHER_MS_PER_KIND = 10;

/** The children of both sides: one index, or with a target cluster one in each cluster. */
export class ChildIndexes {
  readonly of: Record<Side, ChildIndex>;
  readonly scans: SharedScan<Scope, Missed[]>;
  readonly #indexes: ChildIndex[];

  constructor(clients: Record<Side, KubeClient>, setup: Setup, options: ChildIndexesOptions) {
    const index = (client: KubeClient): ChildIndex => {
      const migrating = setup.kinds
        .filter(({ side }) => clients[side] === client)
        .map(({ resource }) => resource);
      return new ChildIndex(client, setup, migrating, options);
    };
    const local = index(clients.Source);
    this.of = { Source: local, Target: setup.remote ? index(clients.Target) : local };
    this.#indexes = [...new Set(Object.values(this.of))];
    this.scans = new SharedScan({
      ...options,
      gatherMs: () => GATHER_MS_PER_KIND * local.kindCount,
      scan: (scopes) =>
        Promise.all(
          this.#indexes.map((each) => each.scan(scopes, each === local ? options.search : undefined)),
        ),
    });
  }

  /** Why children may be missing. */
  get problem(): string | undefined {
    return this.of.Source.problem ?? this.of.Target.problem;
  }

  async discover(): Promise<void> {
    await Promise.all(this.#indexes.map((index) => index.discover()));
  }

  stop(): void {
    this.scans.stop();
    for (const index of this.#indexes) index.stop();
  }

  cached(owners: Owners): KubeObject[] {
    return this.#indexes.flatMap((index) => index.cached(this.#within(index, owners)));
  }

  /** Reads through `clients`, which set the urgency. */
  async current(owners: Owners, clients: Record<Side, KubeClient>): Promise<KubeObject[]> {
    const read = (index: ChildIndex): Promise<KubeObject[]> =>
      index.current(this.#within(index, owners), clients[index === this.of.Source ? 'Source' : 'Target']);
    return (await Promise.all(this.#indexes.map(read))).flat();
  }

  /** Resolves if the app has a scan of every kind that is fresh enough for a delete. */
  scanFor(app: string, owners: Owners): Promise<Missed[]> {
    return this.scans.resultFor(app, scopesOf([...owners.Source, ...owners.Target]));
  }

  /** As `current`, with whatever the app's scan found that the watches had missed. */
  async scanned(app: string, owners: Owners): Promise<KubeObject[]> {
    const missed = await this.scanFor(app, owners);
    const read = (index: ChildIndex, at: number): Promise<KubeObject[]> =>
      index.scanned(this.#within(index, owners), missed[at] as Missed);
    return (await Promise.all(this.#indexes.map(read))).flat();
  }

  #within(index: ChildIndex, { Source, Target }: Owners): KubeObject[] {
    return [...(index === this.of.Source ? Source : []), ...(index === this.of.Target ? Target : [])];
  }
}
