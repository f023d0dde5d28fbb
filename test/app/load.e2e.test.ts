import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { MIGRATIONS } from '../../controller/api/migration.ts';
import { DEFAULT_NAMESPACE } from '../../controller/api/object.ts';
import { DEFAULT_GATES, MIGRATION_POLICIES } from '../../controller/api/policy.ts';
import { install } from '../../controller/kube/install.ts';
import { useCluster } from '../support/cluster.ts';
import { startController } from '../support/controller.ts';
import { sumOf } from '../support/metrics.ts';
import { BEHIND_PROXIES, startIdleOperator } from '../support/proxied-widgets.ts';
import { startRelay } from '../support/relay.ts';
import { eventually } from '../support/wait.ts';
import { Widgets } from '../support/widgets.ts';

const cluster = useCluster();
const [counted, slow, edited] = ['counted', 'slow', 'edited'].map((name) => new Widgets(cluster, name));
beforeAll(async () => {
  await install(cluster.client, DEFAULT_NAMESPACE);
  await cluster.apply([...counted.crds, ...slow.crds, ...edited.crds]);
});

test('a cutover behind proxies takes 15 requests whatever the children, and a soak takes none', async () => {
  const children = { few: 1, many: 20 };
  for (const [app, count] of Object.entries(children)) {
    const owner = await counted.old.create(`${app}/web`);
    for (let index = 0; index < count; index++) await counted.addChild(owner, `child-${index}`);
  }
  await counted.old.create('soaking/web');
  const requests: string[] = [];
  const manager = await startController(cluster, {
    onRequest: ({ verb, resource, code }) => {
      // The Lease and the Migration's counts are written by the clock, for all apps together.
      const isShared = resource.startsWith('leases') || (resource.startsWith('migrations') && code === 200);
      if (verb !== 'watch' && !isShared) requests.push(`${verb} ${resource}`);
    },
  });
  onTestFinished(() => manager.stop());
  // Long enough that the proxy's receipt ends the drain on a slow machine too.
  const spec = { ...BEHIND_PROXIES, handover: { drainSeconds: 120 } };
  for (const side of ['source', 'target'] as const) {
    const operator = await startIdleOperator(cluster, counted, spec, side);
    onTestFinished(() => operator.stop());
  }
  await counted.migrate(spec);
  await eventually(async () =>
    expect((await counted.getMigration())?.status?.proxies).toMatchObject([
      { watching: [expect.any(String)] },
      { watching: [expect.any(String)] },
    ]),
  );
  for (const app of Object.keys(children)) {
    requests.length = 0;
    await counted.move(app, 'CutOver');
    await eventually(() => expect(requests).toContain('create events'));
    expect(requests.length, requests.join('\n')).toBeLessThanOrEqual(15);
  }

  await counted.addChild((await counted.old.get('soaking/web'))!, 'child');
  const gates = DEFAULT_GATES.filter(({ name }) => name !== 'seen-by-operator');
  await cluster.apply({
    apiVersion: MIGRATION_POLICIES.apiVersion,
    kind: MIGRATION_POLICIES.kind,
    metadata: { name: 'soak' },
    spec: { waves: [{ percent: 100, soakSeconds: 3600 }], gates, gateIntervalSeconds: 1 },
  });
  await counted.patchMigration({ policy: 'soak' });
  await eventually(
    async () => (await counted.getMigration())?.status?.rollout?.waitingFor?.reason === 'Soak',
  );
  const checks = async () =>
    sumOf(await manager.metrics.registry.metrics(), (line) =>
      line.startsWith('shadowshift_gate_checks_total'),
    );
  const twoChecks = async () => {
    const before = await checks();
    await eventually(async () => (await checks()) >= before + 2 * gates.length);
  };
  await twoChecks();
  requests.length = 0;
  await twoChecks();
  expect(requests).toEqual([]);
});

test('a controller that is behind says so, until it has caught up', async () => {
  const apps = ['a', 'b', 'c'];
  for (const app of apps) await slow.old.create(`${app}/web`, { size: 1 });
  const relay = await startRelay(cluster);
  const manager = await startController(cluster, {
    kubeconfig: relay.kubeconfig,
    concurrency: 1,
    maxHandovers: 1,
  });
  let goOn = () => {};
  onTestFinished(() => (goOn(), manager.stop()));
  await slow.migrate();
  const hold = (pattern: RegExp) => {
    const released = new Promise<void>((resolve) => (goOn = resolve));
    relay.fail(pattern, ({ forward }) => released.then(() => forward()), Infinity);
  };
  const behindSince = async () => (await slow.getMigration())?.status?.behindSince;

  hold(/^PUT .*slow\.example\.com\.shadow\.dev/);
  for (const app of apps) await slow.old.patch(`${app}/web`, { spec: { size: 2 } });
  await sleep(2000);
  expect(await behindSince()).toBeUndefined();
  await eventually(async () => expect(await behindSince()).toBeDefined());
  const metrics = await manager.metrics.registry.metrics();
  expect(sumOf(metrics, (line) => line.startsWith('shadowshift_queue_wait_seconds'))).toBeGreaterThan(9);
  expect((await cluster.cli(['status', 'slow'])).stdout).toContain('The controller is behind');
  goOn();
  await eventually(async () => expect(await behindSince()).toBeUndefined());
  for (const app of apps)
    await eventually(async () => (await slow.new.spec(`${app}/web`))?.['replicas'] === 2);

  hold(/^PATCH .*migrations\/slow\/status/);
  await slow.patchMigration({ handover: { timeoutSeconds: 31 } });
  const { code, stderr } = await cluster.cli(['cutover', 'slow', 'a', '--timeout', '1s']);
  expect([code, stderr]).toEqual([1, expect.stringContaining('the controller is behind')]);
});

test("a Migration's edit takes effect when the reply to a status write shows it before the watch does", async () => {
  const relay = await startRelay(cluster);
  const manager = await startController(cluster, { kubeconfig: relay.kubeconfig });
  onTestFinished(() => manager.stop());
  await edited.migrate();
  // No other reconcile may be due, which would find the edit too.
  await sleep(2000);
  relay.fail(/^PATCH .*migrations\/edited\/status/, async ({ forward }) => {
    relay.silence();
    await edited.patchMigration({ handover: { timeoutSeconds: 31 } });
    forward();
  });
  const wrongCount = { status: { apps: { total: 7 } } };
  await cluster.client.patch(MIGRATIONS, { name: 'edited' }, wrongCount, { subresource: 'status' });
  await eventually(async () => expect((await edited.getMigration())?.status?.observedGeneration).toBe(2));
});
