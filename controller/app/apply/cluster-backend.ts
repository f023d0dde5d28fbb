import { randomBytes } from 'node:crypto';
import type { AppMigration, AppMigrationStatus } from '../../api/app-migration.ts';
import { namespaceOfApp } from '../../api/app-migration.ts';
import type { KubeObject } from '../../api/object.ts';
import { groupKind } from '../../api/object.ts';
import { wholeResource } from '../../kube/whole-resource.ts';
import type { AppMigrationWrite, Repoint, Write } from '../model/actions.ts';
import { canOwn } from '../model/owners.ts';
import type { Observation, Surroundings } from '../model/snapshot.ts';
import type { Observer } from '../observe/observe.ts';
import { observeFresh } from '../observe/observe.ts';
import { isStored, writeAppMigration } from './app-migration-writes.ts';
import type { Backend } from './backend.ts';
import { Stale } from './backend.ts';
import { repoint } from './repoint.ts';
import { send } from './writes.ts';

/** What the controller of a Migration lends to the reconcile of one app. Its values may change meanwhile. */
export type Host = Pick<Observer, 'setup' | 'cache'> & Pick<Surroundings, 'mode' | 'fenceLive' | 'proxies'>;

export type Services = Pick<Backend, 'convert' | 'ask' | 'sleep'> & {
  clients: Observer['clients'];
  beforeWrite(write: Write): Promise<void>;
  onWrite(write: Write, began: number): void;
  onStatus(appMigration: AppMigration, before: AppMigrationStatus | undefined): void;
};

/** The real thing: requests go to the API server, and what comes back goes into the caches. */
export function clusterBackend(host: Host, name: string, services: Services): Backend {
  const { cache } = host;
  const { clients } = services;
  const nextHandoverId = randomBytes(6).toString('hex');

  function isInDyingNamespace({ appMigration, stored }: Observation): boolean {
    const namespace = namespaceOfApp(name);
    if (appMigration !== undefined && !isStored(appMigration)) return true;
    if (!cache.isTerminating(namespace)) return false;
    return [...stored.Source.values(), ...stored.Target.values()].some(
      ({ metadata }) => metadata.namespace === namespace,
    );
  }

  function completesShared({ appMigration, stored }: Observation): boolean {
    const isShared = (source: KubeObject): boolean =>
      host.setup.kindOf('Source', groupKind(source))?.shared === true;
    return appMigration?.spec.state === 'Completed' && [...stored.Source.values()].some(isShared);
  }

  /** The API has no delete that is conditional on owning nothing, so the watches are asked at the last moment. */
  function stopIfOwner({ kind, object, mustOwnNothing }: Write): void {
    const children = mustOwnNothing ? cache.children.of[kind.side].cached([object]) : [];
    if (children.some((child) => canOwn(object, child))) throw new Stale();
  }

  async function write(action: Write, urgent: boolean): Promise<KubeObject | undefined> {
    if (!action.dryRun) await services.beforeWrite(action);
    const began = Date.now();
    const stored = await send(clients[action.kind.side], action, urgent, () => stopIfOwner(action));
    if (action.dryRun) return stored;
    if (stored === undefined) cache.forget(name, action.kind, action.object);
    else {
      cache.remember(name, action.kind, stored);
      cache.echoes.wrote(name, stored);
    }
    services.onWrite(action, began);
    return stored;
  }

  async function moveChild(
    move: Repoint,
    appMigration: AppMigration | undefined,
  ): Promise<KubeObject | undefined> {
    const index = cache.children.of.Source;
    try {
      const resource = await wholeResource(clients.Source, index.resourceOf(move.child));
      const stored = await repoint(clients.Source, resource, move, appMigration);
      if (stored === undefined) index.forgetIfSame(move.child);
      else if (!move.dryRun) cache.rememberChild(name, stored);
      return stored;
    } catch (error) {
      if (error instanceof Stale && error.current) cache.rememberChild(name, error.current);
      throw error;
    }
  }

  async function writeOwn(
    action: AppMigrationWrite,
    before: AppMigration | undefined,
    urgent: boolean,
  ): Promise<AppMigration | undefined> {
    const { controllerNamespace } = host.setup;
    const after = await writeAppMigration(clients.Source, action, before, { urgent, controllerNamespace });
    if (isStored(after)) {
      cache.rememberAppMigration(name, after);
      cache.echoes.wrote(name, after);
      if (action.type === 'writeStatus') services.onStatus(after, before?.status);
    } else if (isStored(before)) {
      cache.forgetAppMigration(name, before);
      await cache.trackers.read(name, [], false);
    }
    return after;
  }

  return {
    ...services,
    surroundings: (seen) => ({
      name,
      setup: host.setup,
      mode: host.mode,
      fenceLive: host.fenceLive,
      now: Date.now(),
      nextHandoverId,
      namespaceTerminating: isInDyingNamespace(seen),
      webhooks: cache.webhooks.all,
      proxies: host.proxies,
      obstacles: cache.obstacles.of(name),
      dependents: completesShared(seen) ? cache.dependentsOf(name) : undefined,
    }),
    read: (seen, freshness) =>
      observeFresh({ app: name, reader: name, setup: host.setup, cache, clients }, seen, freshness),
    write,
    readTrackers: (trackers, fresh) => cache.trackers.read(name, trackers, fresh),
    repoint: moveChild,
    writeAppMigration: writeOwn,
  };
}
