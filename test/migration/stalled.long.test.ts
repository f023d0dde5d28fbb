import { describe, expect, test } from 'vitest';
import { MIGRATION_LABEL } from '../../controller/api/app-migration.ts';
import { MIGRATIONS } from '../../controller/api/migration.ts';
import { ADMISSION_BINDINGS } from '../../controller/kube/resources.ts';
import { useCluster } from '../support/cluster.ts';
import { useController } from '../support/controller.ts';
import { runCli } from '../support/process.ts';
import { eventually } from '../support/wait.ts';
import { WIDGET_ROUTE, Widgets } from '../support/widgets.ts';

const stalledBy = (reason: string, text: string) => ({
  status: 'True',
  reason,
  message: expect.stringContaining(text),
});

describe('a Migration that cannot run', () => {
  const cluster = useCluster({ users: [{ name: 'weak' }] });
  const controller = useController(cluster);

  test('names a missing CRD, and starts when it is installed', async () => {
    const widgets = new Widgets(cluster, 'missing');
    await cluster.apply([widgets.crds[0]!, widgets.manifest()]);
    await widgets.migrationIs(
      'Stalled',
      stalledBy('CRDMissing', 'spec.resources[0].to[0]: no CRD serves Widget'),
    );
    expect((await cluster.cli(['cutover', 'missing', '--all'])).stderr).toContain('shadowshift shadow-crd');
    await cluster.apply(widgets.crds);
    await widgets.migrationIs('Ready');
  });

  test('names the same kind on both sides, and can be deleted', async () => {
    const widgets = new Widgets(cluster, 'same');
    await cluster.apply([...widgets.crds, widgets.manifest({}, { apiVersion: 'same.example.com/v2' })]);
    await widgets.migrationIs('Stalled', stalledBy('SameKind', 'shadow group'));
    await widgets.deleteMigration();
  });

  test('names the Migration that has its kind, and starts when that is gone', async () => {
    const [first, second] = [new Widgets(cluster, 'first'), new Widgets(cluster, 'second')];
    await cluster.apply(first.crds);
    await first.migrate();
    await cluster.apply({ ...first.manifest(), metadata: { name: 'second' } });
    await second.migrationIs('Stalled', stalledBy('KindInUse', 'belongs to Migration first'));
    await first.deleteMigration();
    await second.migrationIs('Ready');
  });

  // Another's finalizer keeps it in sight, as a late watch does for a moment.
  test('gets no fence again once it has been deleted and let go', async () => {
    const [deleted, later] = [new Widgets(cluster, 'deleted'), new Widgets(cluster, 'later')];
    const [name, finalizers] = [{ name: 'deleted' }, ['example.com/other']];
    await cluster.apply([...deleted.crds, { ...deleted.manifest(), metadata: { ...name, finalizers } }]);
    await deleted.migrationIs('Ready');
    await cluster.client.delete(MIGRATIONS, name);
    await eventually(async () =>
      expect((await deleted.getMigration())?.metadata.finalizers).toEqual(finalizers),
    );
    // New CRDs have every Migration reconciled.
    await cluster.apply(later.crds);
    await later.migrate();
    await later.deleteMigration();
    const fence = await cluster.client.list(ADMISSION_BINDINGS, {
      labelSelector: `${MIGRATION_LABEL}=deleted`,
    });
    expect(fence.items.map(({ metadata }) => metadata.name)).toEqual([]);
    await cluster.client.patch(MIGRATIONS, name, { metadata: { finalizers: null } });
  });

  test('names the field of a bad expression, and keeps its apps running on the rules before', async () => {
    const widgets = new Widgets(cluster, 'typo');
    await cluster.apply(widgets.crds);
    for (const app of ['out', 'in']) await widgets.old.create(`${app}/web`, { size: 1 });
    await widgets.migrate();
    await widgets.move('out', 'CutOver');
    await cluster.apply(widgets.manifest({}, { when: 'self.spec.size >' }));
    await widgets.migrationIs('Stalled', stalledBy('InvalidRules', 'spec.resources[0].to[0].when'));
    expect(await cluster.cli(['cutover', 'typo', 'in'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('stalled'),
    });
    await widgets.new.patch('out/web', { spec: { replicas: 2 } });
    await widgets.move('out', 'Mirrored');
    expect(await widgets.old.spec('out/web')).toEqual({ size: 2 });
  });

  test('a runaway expression blocks only its app', async () => {
    const widgets = new Widgets(cluster, 'runaway');
    await cluster.apply(widgets.crds);
    await widgets.old.create('huge/web', { size: 5000 });
    await widgets.old.create('tiny/web', { size: 1 });
    const each = 'lists.range(self.spec.size)';
    const expression = `string(size(${each}.filter(a, ${each}.all(b, ${each}.all(c, a + b + c >= 0)))))`;
    await widgets.migrate(
      {},
      { transform: [...WIDGET_ROUTE.transform, { set: { path: 'spec.tier', expression } }] },
    );
    await widgets.blockedBy('huge', { reason: 'ExpressionFailed' });
    await widgets.move('tiny', 'CutOver');
    await widgets.old.delete('huge/web');
  });

  test('serves metrics and probes, logs JSON, names the rights that it lacks, and exits cleanly on SIGTERM', async () => {
    await controller.stop();
    const rules = [
      { apiGroups: ['shadowshift.dev'], resources: ['*'], verbs: ['*'] },
      { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] },
    ];
    const [apiGroup, metadata] = ['rbac.authorization.k8s.io', { name: 'weak' }];
    await cluster.apply([
      { apiVersion: `${apiGroup}/v1`, kind: 'ClusterRole', metadata, rules },
      {
        apiVersion: `${apiGroup}/v1`,
        kind: 'ClusterRoleBinding',
        metadata,
        roleRef: { apiGroup, kind: 'ClusterRole', ...metadata },
        subjects: [{ apiGroup, kind: 'User', ...metadata }],
      },
    ]);
    const addresses = ['--metrics-bind-address=127.0.0.1:0', '--health-probe-bind-address=127.0.0.1:0'];
    const running = cluster.startCli([
      'controller',
      '--kubeconfig',
      cluster.plane.writeKubeconfig({ user: 'weak' }),
      ...addresses,
    ]);
    const { metricsUrl, probeUrl } = JSON.parse((await running.waitFor(/.*metricsUrl.*/))[0]);
    await new Widgets(cluster, 'missing').migrationIs(
      'Stalled',
      stalledBy('Forbidden', 'weak may not create'),
    );
    await eventually(async () => (await fetch(`${probeUrl}/readyz`)).ok);
    expect(await (await fetch(`${metricsUrl}/metrics`)).text()).toContain(
      'shadowshift_apps{migration="runaway",phase="CutOver"} 1',
    );
    expect((await running.stop()).code).toBe(0);
  });
});

describe('a cluster without admission policies', () => {
  const cluster = useCluster({
    apiServerFlags: ['--disable-admission-plugins=ServiceAccount,ValidatingAdmissionPolicy'],
  });
  useController(cluster);

  test('stalls the Migration before anything is copied', async () => {
    const widgets = new Widgets(cluster, 'unfenced');
    await cluster.apply(widgets.crds);
    await widgets.old.create('shop/web', { size: 1 });
    await cluster.apply(widgets.manifest());
    await widgets.migrationIs('Stalled', stalledBy('FenceNotLive', 'admission plugin'));
    expect(await widgets.new.get('shop/web')).toBeUndefined();
    await widgets.deleteMigration();
  });

  test.each([
    ['cutover', 'm', '--all'],
    ['release', 'm'],
    ['controller', '--metrics-bind-address=0', '--health-probe-bind-address=0'],
  ])('%s gives one line when the cluster cannot be reached', async (...args) => {
    const { code, stderr } = await runCli([
      ...args,
      '--kubeconfig',
      cluster.plane.writeKubeconfig({ server: 'https://127.0.0.1:1' }),
    ]);
    expect({ code, stderr }).toEqual({
      code: 1,
      stderr: expect.stringMatching(/^error: .*127\.0\.0\.1:1.*\n$/),
    });
  });
});
