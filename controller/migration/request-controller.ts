import type { Logger } from 'pino';
import type { AppMigration } from '../api/app-migration.ts';
import { APP_MIGRATIONS, appMigrationName, belongsTo, namespaceOfApp } from '../api/app-migration.ts';
import type { Migration } from '../api/migration.ts';
import { isRetired } from '../api/migration.ts';
import { isTerminating } from '../api/object.ts';
import type { RequestOutcome } from '../api/requests.ts';
import { messageOf } from '../data/errors.ts';
import type { KubeClient } from '../kube/client.ts';
import { inParallel } from '../kube/parallel.ts';
import type { Result } from '../kube/queue.ts';
import { WorkQueue } from '../kube/queue.ts';
import type { Store } from '../kube/store.ts';
import { outcomeOf, patchFor } from './requests.ts';
import { writeStatus } from './writes.ts';

export type RequestContext = {
  client: KubeClient;
  migrations: Store<Migration>;
  apps: Store<AppMigration>;
  log: Logger;
};

const GATHER_MS = 200;

function findApp(
  { apps }: RequestContext,
  { metadata, status }: Migration,
  appName: string,
): AppMigration | undefined {
  const name = appMigrationName(metadata.name, appName);
  return [status?.controllerNamespace, namespaceOfApp(appName)]
    .map((namespace) => apps.get({ name, namespace }))
    .find((each) => each !== undefined && belongsTo(each, metadata.name, status?.controllerNamespace));
}

async function reconcile(context: RequestContext, migration: Migration): Promise<void> {
  const { client, migrations, apps } = context;
  const { requests = [] } = migration.spec;
  const earlier = new Map(migration.status?.requests?.apps.map((outcome) => [outcome.app, outcome]));
  const outcomes: RequestOutcome[] = [];
  await inParallel([...requests.entries()], async ([index, request]) => {
    let appMigration = findApp(context, migration, request.app);
    const patch = appMigration && patchFor(request, appMigration, earlier.get(request.app));
    if (appMigration && patch) {
      appMigration = await client.patch<AppMigration>(APP_MIGRATIONS, appMigration.metadata, patch);
      apps.remember(appMigration);
    }
    outcomes[index] = outcomeOf(request, appMigration, earlier.get(request.app));
  });
  const status =
    requests.length > 0 ? { observedGeneration: migration.metadata.generation, apps: outcomes } : undefined;
  migrations.remember(await writeStatus(client, migration, { requests: status }));
}

/** Passes each Migration's `spec.requests` on to its AppMigrations, and reports what became of them. */
export function startRequests(context: RequestContext): { stop(): Promise<void> } {
  const { migrations, apps, log } = context;
  const withRequests = new Set<string>();
  const queue = new WorkQueue({
    concurrency: 1,
    async run(name): Promise<Result> {
      const migration = migrations.get({ name });
      const isRunning = migration?.status?.accepted && !isTerminating(migration) && !isRetired(migration);
      if (isRunning) await reconcile(context, migration);
      return { type: 'done' };
    },
    onError: (migration, error) =>
      log.debug({ migration, error: messageOf(error) }, 'requests failed; retrying'),
  });
  const consider = (name: string, migration: Migration | undefined): void => {
    if (migration?.spec.requests === undefined && migration?.status?.requests === undefined)
      return void withRequests.delete(name);
    withRequests.add(name);
    queue.addAfter(name, GATHER_MS);
  };
  const subscriptions = [
    migrations.subscribe(({ name, object }) => consider(name.name, object)),
    apps.subscribe(({ object }) => {
      for (const name of withRequests)
        if (object === undefined || object.spec.migration === name) queue.addAfter(name, GATHER_MS);
    }),
  ];
  for (const migration of migrations.values()) consider(migration.metadata.name, migration);
  return {
    stop() {
      for (const unsubscribe of subscriptions) unsubscribe();
      return queue.stop();
    },
  };
}
