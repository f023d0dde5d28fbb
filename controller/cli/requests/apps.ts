import type { AppMigration } from '../../api/app-migration.ts';
import {
  APP_MIGRATIONS,
  appMigrationName,
  isGenuine,
  MIGRATION_LABEL,
  namespaceOfApp,
} from '../../api/app-migration.ts';
import { findCondition } from '../../api/conditions.ts';
import type { Migration } from '../../api/migration.ts';
import { isRetired } from '../../api/migration.ts';
import { UserError } from '../../data/errors.ts';
import { summarize } from '../../data/text.ts';
import { sleep } from '../../kube/backoff.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode } from '../../kube/errors.ts';
import { Store } from '../../kube/store.ts';
import { followRecords } from '../caches.ts';

export const POLL_MS = 50;
/** A running controller notices a Migration within moments. */
const NO_CONTROLLER_MS = 20_000;

/** The live records of a Migration's apps. */
export type FollowedApps = {
  /** Undefined for a team that may read only its own namespaces. */
  migration(): Migration | undefined;
  all(): AppMigration[];
  get(app: string): AppMigration | undefined;
};

function over(
  name: string,
  stores: Store<AppMigration>[],
  migration: () => Migration | undefined,
): FollowedApps {
  const home = (): string | undefined => migration()?.status?.controllerNamespace;
  return {
    migration,
    all: () => stores.flatMap((store) => [...store.values()]).filter((record) => isGenuine(record, home())),
    get: (app) =>
      [home(), namespaceOfApp(app)]
        .flatMap((namespace) =>
          stores.flatMap((store) => store.get({ name: appMigrationName(name, app), namespace }) ?? []),
        )
        .at(0),
  };
}

export async function followApps(
  client: KubeClient,
  name: string,
  apps: readonly string[],
): Promise<FollowedApps> {
  try {
    const records = await followRecords(client, name);
    return over(name, [records.apps], () => records.migrations.get({ name }));
  } catch (error) {
    if (!hasCode(error, 403) || apps.length === 0) throw error;
  }
  const labelSelector = `${MIGRATION_LABEL}=${name}`;
  const stores = [...new Set(apps.map(namespaceOfApp))].map(
    (namespace) => new Store<AppMigration>(client, APP_MIGRATIONS, { namespace, labelSelector }),
  );
  for (const store of stores) store.start();
  await Promise.all(stores.map((store) => store.synced()));
  return over(name, stores, () => undefined);
}

/** Whether the controller has got as far with the latest spec as it is going to. */
function hasSettled({ metadata, status }: Migration): boolean {
  const isCopying = findCondition(status?.conditions, 'Ready')?.reason === 'Copying';
  return status?.observedGeneration === metadata.generation && !isCopying;
}

/** The named apps, or with none named all. Waits for a Migration that has only just been applied. */
export async function selectApps(
  followed: FollowedApps,
  name: string,
  apps: readonly string[],
  deadline: number,
): Promise<AppMigration[]> {
  const giveUp = Date.now() + NO_CONTROLLER_MS;
  for (let migration = followed.migration(); migration !== undefined; migration = followed.migration()) {
    if (isRetired(migration)) throw new UserError(`Migration ${name} is retired`);
    const isSeen = migration.status?.observedGeneration === migration.metadata.generation;
    const known = apps.length > 0 ? apps.every((app) => followed.get(app)) : false;
    if (
      (isSeen && known) ||
      (hasSettled(migration) && followed.all().length >= (migration.status?.apps?.total ?? 0))
    )
      break;
    if (Date.now() > (isSeen ? deadline : Math.min(deadline, giveUp))) {
      throw new UserError(
        isSeen
          ? `Migration ${name} is still copying; try again, or give a longer --timeout`
          : `no controller has looked at Migration ${name}; is shadowshift controller running?`,
      );
    }
    await sleep(POLL_MS * 2);
  }
  const all = followed.all().sort((a, b) => (a.spec.app < b.spec.app ? -1 : 1));
  const missing = apps.filter((app) => followed.get(app) === undefined);
  if (missing.length === 0 && all.length > 0)
    return apps.length > 0 ? [...new Set(apps)].flatMap((app) => followed.get(app) ?? []) : all;
  const stalled = findCondition(followed.migration()?.status?.conditions, 'Stalled');
  if (stalled?.status === 'True') throw new UserError(`Migration ${name} is stalled: ${stalled.message}`);
  if (all.length === 0) throw new UserError(`Migration ${name} has no apps`);
  throw new UserError(
    `Migration ${name} has no app ${summarize(missing)}; it has ${summarize(all.map(({ spec }) => spec.app))}`,
  );
}
