import type { AppMigration } from '../api/app-migration.ts';
import { APP_MIGRATIONS, MIGRATION_LABEL } from '../api/app-migration.ts';
import type { Migration } from '../api/migration.ts';
import { MIGRATIONS } from '../api/migration.ts';
import { UserError } from '../data/errors.ts';
import { summarize } from '../data/text.ts';
import type { KubeClient } from '../kube/client.ts';
import { isNotFound } from '../kube/errors.ts';
import { Store } from '../kube/store.ts';

export type LiveRecords = { migrations: Store<Migration>; apps: Store<AppMigration> };

async function fill(store: Pick<Store, 'start' | 'synced'>): Promise<void> {
  store.start();
  try {
    await store.synced();
  } catch (error) {
    if (!isNotFound(error)) throw error;
    throw new UserError("shadowshift's CRDs are not in this cluster; run `shadowshift install`");
  }
}

/** Caches of every Migration, and of the apps of one or of all. They follow the cluster until the client closes. */
export async function followRecords(client: KubeClient, name: string | undefined): Promise<LiveRecords> {
  const migrations = new Store<Migration>(client, MIGRATIONS);
  await fill(migrations);
  if (name !== undefined && !migrations.get({ name })) {
    const known = [...migrations.values()].map((migration) => migration.metadata.name);
    const hint = known.length > 0 ? `this cluster has ${summarize(known)}` : 'this cluster has none';
    throw new UserError(`there is no Migration "${name}"; ${hint}`);
  }
  const apps = new Store<AppMigration>(client, APP_MIGRATIONS, {
    labelSelector: name && `${MIGRATION_LABEL}=${name}`,
  });
  await fill(apps);
  return { migrations, apps };
}
