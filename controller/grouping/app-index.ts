import type { ObjectMeta } from '../api/object.ts';
import { equal } from '../data/json.ts';
import { MultiMap } from '../data/multimap.ts';

/** What grouping needs to know of one source. */
export type SourceEntry = {
  key: string;
  uid: string;
  namespace?: string;
  /** Its app if nothing owns it, or the one that its mark pins. */
  app: string;
  pin?: 'inFlight' | 'cutOver';
  /** UIDs of its owners among the migrating kinds. */
  owners?: string[];
  /** Keys of its outputs, where two sources could share one. */
  claims?: string[];
};

type SharedChild = { namespace: string | undefined; owners: string[] };
type Placed = { entry: SourceEntry; base: string | undefined };

/**
 * Groups sources into apps, and keeps that current in time proportional to the apps touched.
 * A source's base app is its root owner's. Base apps that share an output, a dependent or a child are joined.
 */
export class AppIndex {
  readonly #isSelected: (namespace: string) => boolean;
  readonly #byKey = new Map<string, Placed>();
  readonly #byUid = new Map<string, Placed>();
  readonly #members = new MultiMap<string, Placed>();
  readonly #dependents = new MultiMap<string, Placed>();
  readonly #claimers = new MultiMap<string, Placed>();
  /** The children that have several owners, by their keys and by the UIDs of those owners. */
  readonly #shared = new Map<string, SharedChild>();
  readonly #sharedByOwner = new MultiMap<string, SharedChild>();
  /** Base app to the app that it was joined into, and back. Only joined apps are listed. */
  readonly #joinedInto = new Map<string, string>();
  readonly #absorbed = new MultiMap<string, string>();
  readonly #rollingBack = new Set<string>();
  #mayJoin = false;

  constructor(isSelected: (namespace: string) => boolean) {
    this.#isSelected = isSelected;
  }

  apps(): string[] {
    return this.#members.keys().filter((base) => !this.#joinedInto.has(base));
  }

  sourcesOf(app: string): string[] {
    if (this.#joinedInto.has(app)) return [];
    const bases = [app, ...this.#absorbed.get(app)];
    return bases.flatMap((base) => this.#members.get(base).map(({ entry }) => entry.key));
  }

  entryOf(key: string): SourceEntry | undefined {
    return this.#byKey.get(key)?.entry;
  }

  appOfUid(uid: string): string | undefined {
    const base = this.#byUid.get(uid)?.base;
    return base === undefined ? undefined : (this.#joinedInto.get(base) ?? base);
  }

  /** Adds, changes or (without `entry`) removes a source. Returns the apps that this affects. */
  update(key: string, entry: SourceEntry | undefined): string[] {
    const before = this.#byKey.get(key);
    if (before !== undefined && equal(before.entry, entry)) {
      const app = this.appOfUid(before.entry.uid);
      return app === undefined ? [] : [app];
    }
    const touched = new Set<string>();
    if (before !== undefined) {
      this.#neighbours(before).forEach((base) => touched.add(base));
      this.#link(before, 'delete');
      this.#move(before, undefined, touched);
      this.#place(this.#dependents.get(before.entry.uid), touched);
    }
    if (entry !== undefined) {
      const placed: Placed = { entry, base: undefined };
      this.#link(placed, 'add');
      this.#place([placed], touched);
    }
    return this.#rejoin(touched);
  }

  /** Takes in a child, or without `metadata` its removal. Returns the apps that this affects. */
  updateChild(key: string, metadata: ObjectMeta | undefined): string[] {
    const before = this.#shared.get(key);
    const owners = metadata?.ownerReferences?.map(({ uid }) => uid) ?? [];
    if (before === undefined && owners.length < 2) return [];
    if (before !== undefined) for (const uid of before.owners) this.#sharedByOwner.delete(uid, before);
    this.#shared.delete(key);
    if (owners.length > 1) {
      const child = { namespace: metadata?.namespace, owners };
      this.#shared.set(key, child);
      for (const uid of owners) this.#sharedByOwner.add(uid, child);
      this.#mayJoin = true;
    }
    const bases = [...(before?.owners ?? []), ...owners].flatMap((uid) => this.#byUid.get(uid)?.base ?? []);
    return this.#rejoin(new Set(bases));
  }

  /**
   * A committed rollback unpins its sources one by one. Its app counts as in flight meanwhile, or a source that
   * was only joined to it would fall out. Returns the apps that this affects.
   */
  updateRollback(app: string, isCommitted: boolean): string[] {
    if (isCommitted === this.#rollingBack.has(app)) return [];
    this.#rollingBack[isCommitted ? 'add' : 'delete'](app);
    return this.#rejoin(new Set([app]));
  }

  /** Call when a namespace enters or leaves the selection. */
  reselect(namespace: string): string[] {
    const touched = new Set<string>();
    const inside = [...this.#byKey.values()].filter(({ entry }) => entry.namespace === namespace);
    this.#place(inside, touched);
    return this.#rejoin(touched);
  }

  #link(placed: Placed, how: 'add' | 'delete'): void {
    const { key, uid, owners = [], claims = [] } = placed.entry;
    if (how === 'add') {
      this.#byKey.set(key, placed);
      this.#byUid.set(uid, placed);
    } else {
      this.#byKey.delete(key);
      this.#byUid.delete(uid);
    }
    for (const owner of owners) this.#dependents[how](owner, placed);
    for (const claim of claims) this.#claimers[how](claim, placed);
    this.#mayJoin ||= owners.length > 1 || claims.some((claim) => this.#claimers.count(claim) > 1);
  }

  #move(placed: Placed, base: string | undefined, touched: Set<string>): void {
    if (placed.base !== undefined) {
      this.#members.delete(placed.base, placed);
      touched.add(placed.base);
    }
    placed.base = base;
    if (base !== undefined) {
      this.#members.add(base, placed);
      touched.add(base);
    }
  }

  #place(start: readonly Placed[], touched: Set<string>): void {
    // A Set visits what is added while it is iterated, and each only once, so cycles end.
    const pending = new Set(start);
    for (const placed of pending) {
      this.#move(placed, this.#baseOf(placed.entry), touched);
      this.#dependents.get(placed.entry.uid).forEach((dependent) => pending.add(dependent));
    }
  }

  #baseOf(entry: SourceEntry): string | undefined {
    const chain = new Set([entry]);
    let root = entry;
    while (root.pin === undefined) {
      const owner = root.owners?.map((uid) => this.#byUid.get(uid)).find(Boolean)?.entry;
      if (owner === undefined) break;
      if (chain.has(owner)) {
        // A cycle has no root, so its first key stands in, wherever the walk began.
        const cycle = [...chain].slice([...chain].indexOf(owner));
        root = cycle.reduce((least, each) => (each.key < least.key ? each : least));
        break;
      }
      chain.add(owner);
      root = owner;
    }
    const selected =
      root.pin !== undefined || root.namespace === undefined || this.#isSelected(root.namespace);
    return selected ? root.app : undefined;
  }

  #neighbours({ entry }: Placed): string[] {
    const linked = [
      ...(entry.owners ?? []).map((uid) => this.#byUid.get(uid)),
      ...this.#dependents.get(entry.uid),
      ...(entry.claims ?? []).flatMap((claim) => this.#claimers.get(claim)),
      ...this.#sharedByOwner.get(entry.uid).flatMap(({ namespace, owners }) => {
        // A reference across namespaces is void, and must not let one team tie its app to another's.
        const canOwn = (owner: SourceEntry | undefined): boolean =>
          (owner?.namespace ?? namespace) === namespace;
        return canOwn(entry)
          ? owners.map((uid) => this.#byUid.get(uid)).filter((each) => canOwn(each?.entry))
          : [];
      }),
    ];
    return linked.flatMap((other) => other?.base ?? []);
  }

  #isPinned(base: string, pin: SourceEntry['pin']): boolean {
    const isRollingBack = this.#rollingBack.has(base);
    return this.#members
      .get(base)
      .some(({ entry }) => (entry.pin && isRollingBack ? 'inFlight' : entry.pin) === pin);
  }

  #rejoin(touched: Set<string>): string[] {
    if (!this.#mayJoin) return [...touched];
    const done = new Set<string>();
    for (const start of touched) {
      if (done.has(start)) continue;
      const component = this.#component(start);
      const inFlight = component.filter((base) => this.#isPinned(base, 'inFlight'));
      const name = inFlight[0] ?? component[0] ?? start;
      for (const base of component) {
        const earlier = this.#joinedInto.get(base) ?? base;
        [base, earlier, ...this.#absorbed.get(earlier)].forEach((affected) => touched.add(affected));
        this.#absorbed.delete(earlier, base);
        this.#joinedInto.delete(base);
        done.add(base);
        if (base === name || inFlight.includes(base)) continue;
        this.#joinedInto.set(base, name);
        this.#absorbed.add(name, base);
      }
    }
    return [...touched];
  }

  /** A cut-over app joins nothing: that would cut the other app over without anybody asking. */
  #component(start: string): string[] {
    if (this.#isPinned(start, 'cutOver')) return [start];
    const found = new Set([start]);
    for (const base of found) {
      for (const other of new Set(this.#members.get(base).flatMap((member) => this.#neighbours(member)))) {
        if (!found.has(other) && !this.#isPinned(other, 'cutOver')) found.add(other);
      }
    }
    return [...found].sort();
  }
}
