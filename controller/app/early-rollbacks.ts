import type { AppMigration } from '../api/app-migration.ts';
import { belongsTo, wantsRollback } from '../api/app-migration.ts';
import { sleep } from '../kube/backoff.ts';
import { nameKey } from '../kube/paths.ts';
import type { Change, Store } from '../kube/store.ts';
import { waitFor } from '../kube/wait.ts';
import type { Setup } from './model/setup.ts';

/** Most Migrations are listed sooner than a second set of caches could be. */
const HEAD_START_MS = 1000;

export type NamespaceController = { start(): Promise<void>; stop(): Promise<void>; readonly isIdle: boolean };

/**
 * Listing a large Migration takes a minute, and a rollback cannot wait for that. Until `signal` aborts, this
 * gives each namespace with a rollback due a controller that sees only that namespace, one after the other.
 */
export async function rollBackMeanwhile(
  { name, controllerNamespace }: Setup,
  appMigrations: Store<AppMigration>,
  controllerFor: (namespace: string) => NamespaceController,
  signal: AbortSignal,
): Promise<void> {
  await sleep(HEAD_START_MS, signal);
  if (signal.aborted) return;
  const due = new Map<string, string>();
  const note = ({ name: { namespace, ...rest }, object }: Omit<Change<AppMigration>, 'own'>): void => {
    const key = nameKey({ ...rest, namespace });
    const isDue = object && belongsTo(object, name, controllerNamespace) && wantsRollback(object);
    // Only an app that lies within one namespace has its AppMigration there.
    if (isDue && namespace && namespace !== controllerNamespace) due.set(key, namespace);
    else due.delete(key);
  };
  for (const object of appMigrations.values()) note({ name: object.metadata, object });
  const unsubscribe = appMigrations.subscribe(note);
  const waiting = { signal, timeoutMs: Infinity, intervalMs: 50 };
  for (;;) {
    const namespace = await waitFor(() => due.values().next().value, waiting);
    if (namespace === undefined || signal.aborted) return unsubscribe();
    for (const [key, each] of due) if (each === namespace) due.delete(key);
    const controller = controllerFor(namespace);
    // The whole Migration's controller meets the same failure, and reports it.
    let hasFailed = false;
    controller.start().catch(() => (hasFailed = true));
    await waitFor(() => hasFailed || controller.isIdle, waiting);
    await controller.stop();
  }
}
