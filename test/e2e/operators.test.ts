import { describe, expect, onTestFinished, test } from 'vitest';
import { toYaml } from '../../controller/data/yaml.ts';
import { Informer } from '../../controller/kube/informer.ts';
import { retire } from '../../controller/retire/retire.ts';
import { useCluster } from '../support/cluster.ts';
import { useController } from '../support/controller.ts';
import { RetiringWidgets, saving } from '../support/retirement.ts';
import { eventually } from '../support/wait.ts';

const cluster = useCluster();
const all = ['listed', 'scanned', 'planned'].map((name) => new RetiringWidgets(cluster, name));
const [listed, scanned, planned] = all;
const childKinds = [{ apiVersion: 'v1', kind: 'ConfigMap' }];
useController(cluster, async () => {
  await cluster.apply(all.flatMap(({ crds }) => crds));
  await cluster.startGarbageCollector();
});

test('plan says what keeps each operator off, and blocks until its user may read its API', async () => {
  await planned.old.create('team-a/web');
  await planned.old.create('team-b/web');
  const operators = { source: { standby: 'Custom', annotations: { paused: 'yes' } }, target: { standby: 'Unaware', username: 'robot' } };
  const plan = () => cluster.cli(['plan', '-f', '-'], { input: toYaml(planned.manifest({ operators })) });
  async function allow(namespace) {
    const resource = '--resource=widgets.planned.example.com.shadow.dev';
    await cluster.kubectl(['create', 'role', 'reader', '-n', namespace, '--verb=list,watch', resource]);
    await cluster.kubectl(['create', 'rolebinding', 'reader', '-n', namespace, '--role=reader', '--user=robot']);
  }
  await allow('team-a');
  const blocked = await plan();
  expect(blocked.code).toBe(1);
  expect(blocked.stdout).toContain('kept off by its pause switch, the annotation paused=yes');
  expect(blocked.stdout).toContain('robot, may not list widgets.planned.example.com.shadow.dev in team-b');
  await allow('team-b');
  expect(await plan()).toMatchObject({ code: 0, stdout: expect.stringContaining('runs as robot, and may read') });
});

describe('retire', () => {
  const warnings = async ({ migration }) =>
    (await retire(cluster.client, migration, { ...saving(), dryRun: true })).warnings;

  test.for([
    ['listed', listed, { childKinds }],
    ['unlisted', scanned, {}],
  ])(
    'warns of a watcher, but not of the controller or the garbage collector (%s children)',
    async ([, widgets, spec]) => {
      await widgets.migrate(spec);
      await widgets.completeApp();
      await eventually(async () => expect(await warnings(widgets)).toEqual([]));

      const operator = new Informer(cluster.client, widgets.old.resource, { onUpsert() {}, onDelete() {} });
      onTestFinished(() => operator.stop());
      operator.start();
      await eventually(async () =>
        expect(await warnings(widgets)).toEqual([
          expect.stringContaining(`watches ${widgets.crdName} (1 watch)`),
        ]),
      );
    },
  );

  test('warns of a Role that names the old kind', async () => {
    const role = (name, resources) => ({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'Role',
      metadata: { name },
      rules: [{ apiGroups: ['listed.example.com'], resources, verbs: ['list'] }],
    });
    await cluster.apply([role('router', ['widgets']), role('unrelated', ['gadgets'])]);
    expect(await warnings(listed)).toContainEqual(expect.stringContaining('named by Role default/router.'));
  });
});
