import type { Logger } from 'pino';
import type { AppMigration } from '../api/app-migration.ts';
import { APP_MIGRATIONS } from '../api/app-migration.ts';
import type { Migration } from '../api/migration.ts';
import { MIGRATIONS } from '../api/migration.ts';
import { DEFAULT_NAMESPACE } from '../api/object.ts';
import { UserError } from '../data/errors.ts';
import { startFunctions } from '../functions/registrations.ts';
import { Slots } from '../handover/slots.ts';
import type { KubeClient } from '../kube/client.ts';
import type { ConnectOptions } from '../kube/config.ts';
import { connect } from '../kube/config.ts';
import { isNotFound } from '../kube/errors.ts';
import { NAMESPACES } from '../kube/resources.ts';
import { Store } from '../kube/store.ts';
import { Supervisor } from '../migration/supervisor.ts';
import { startRollouts } from '../rollout/reconciler.ts';
import { Metrics } from '../telemetry/metrics.ts';
import { cacheError } from '../telemetry/records.ts';
import { DEFAULTS } from './defaults.ts';
import type { Endpoints } from './http.ts';
import { serveEndpoints } from './http.ts';

export type ManagerOptions = ConnectOptions & {
  log: Logger;
  /** Holds the AppMigrations of apps that have no namespace of their own. */
  namespace?: string;
  concurrency?: number;
  maxHandovers?: number;
  /** Only Migrations with these labels are run. */
  watchLabelSelector?: string;
  /** HOST:PORT or :PORT. Omitted, or "0": not served. */
  metricsAddress?: string;
  probeAddress?: string;
};

export type Manager = Pick<Endpoints, 'metricsUrl' | 'probeUrl'> & {
  client: KubeClient;
  metrics: Metrics;
  /** Lets the handovers in flight finish first. */
  stop(): Promise<void>;
  /** Stops writing at once, as a crash would. */
  abort(): Promise<void>;
};

type Stores = { migrations: Store<Migration>; apps: Store<AppMigration>; namespaces: Store };

async function fill(stores: Stores): Promise<void> {
  try {
    for (const store of Object.values(stores)) store.start();
    await Promise.all(Object.values(stores).map((store) => store.synced()));
  } catch (error) {
    throw isNotFound(error)
      ? new UserError("shadowshift's CRDs are not in this cluster; run `shadowshift install`")
      : error;
  }
}

/** Starts everything that writes, and returns how to stop it. */
function startReconcilers(
  client: KubeClient,
  stores: Stores,
  metrics: Metrics,
  options: ManagerOptions,
): () => Promise<void> {
  const { log, concurrency = DEFAULTS.concurrency, maxHandovers = DEFAULTS.maxHandovers } = options;
  const { migrations, apps, namespaces } = stores;
  const functions = startFunctions({ client, log });
  const supervisor = new Supervisor({
    client,
    migrations,
    controllerNamespace: options.namespace ?? DEFAULT_NAMESPACE,
    engine: {
      records: apps,
      namespaces,
      slots: new Slots(maxHandovers),
      // Handovers spend their drain asleep, and must not hold up the copying meanwhile.
      concurrency: concurrency + maxHandovers,
      log,
      metrics,
      veto: functions.vetoCutover,
    },
  });
  const rollouts = startRollouts({
    client,
    migrations,
    apps,
    log,
    inspect: (record) => supervisor.inspect(record),
    onGate: (migration, gate, result) => metrics.gate(migration, gate, result),
  });
  return async () => {
    await rollouts.stop();
    await supervisor.stop();
    await functions.stop();
  };
}

/** Resolves once the controller is running. */
export async function startManager(options: ManagerOptions): Promise<Manager> {
  const client = await connect({
    ...options,
    onRequest: (request) => {
      metrics.request(request);
      options.onRequest?.(request);
    },
  });
  const stores: Stores = {
    migrations: new Store<Migration>(client, MIGRATIONS, { labelSelector: options.watchLabelSelector }),
    apps: new Store<AppMigration>(client, APP_MIGRATIONS),
    namespaces: new Store(client, NAMESPACES, { metadataOnly: true }),
  };
  const metrics: Metrics = new Metrics(stores);
  let endpoints: Endpoints | undefined;
  const close = async (): Promise<void> => {
    await client.close();
    await endpoints?.close();
  };
  try {
    endpoints = await serveEndpoints({
      ...options,
      ...stores,
      metrics,
      ready: () => cacheError(stores) === undefined,
    });
    await fill(stores);
  } catch (error) {
    await close();
    throw error;
  }
  const stopReconcilers = startReconcilers(client, stores, metrics, options);
  return {
    client,
    metrics,
    metricsUrl: endpoints.metricsUrl,
    probeUrl: endpoints.probeUrl,
    stop: () => stopReconcilers().finally(close),
    abort: () => close().finally(stopReconcilers),
  };
}
