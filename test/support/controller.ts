import { pino } from 'pino';
import { afterAll, beforeAll } from 'vitest';
import { DEFAULT_NAMESPACE } from '../../controller/api/object.ts';
import { install } from '../../controller/kube/install.ts';
import { type Manager, type ManagerOptions, startManager } from '../../controller/manager/manager.ts';
import type { Cluster } from './cluster.ts';

/** The real controller, in this process. Set SHADOWSHIFT_TEST_LOG=debug to see its log. */
export function startController(cluster: Cluster, options: Partial<ManagerOptions> = {}): Promise<Manager> {
  const log = pino(
    { level: process.env['SHADOWSHIFT_TEST_LOG'] ?? 'silent', base: undefined },
    process.stderr,
  );
  return startManager({ kubeconfig: cluster.kubeconfig, log, ...options });
}

/** Installs shadowshift and runs a controller for the file. `prepare` runs in between: the place for CRDs. */
export function useController(
  cluster: Cluster,
  prepare?: () => Promise<unknown>,
  options?: Partial<ManagerOptions>,
) {
  const controller = {
    manager: undefined as Manager | undefined,
    async start(overrides?: Partial<ManagerOptions>) {
      controller.manager = await startController(cluster, { ...options, ...overrides });
    },
    async stop() {
      await controller.manager?.stop();
      controller.manager = undefined;
    },
  };
  beforeAll(async () => {
    await install(cluster.client, DEFAULT_NAMESPACE);
    await prepare?.();
    await controller.start();
  });
  afterAll(() => controller.stop());
  return controller;
}
