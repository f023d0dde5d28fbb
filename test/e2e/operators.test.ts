import { describe, expect, onTestFinished, test } from 'vitest';
import { Informer } from '../../controller/kube/informer.ts';
import { retire } from '../../controller/retire/retire.ts';
import { useCluster } from '../support/cluster.ts';
import { useController } from '../support/controller.ts';
import { RetiringWidgets, saving } from '../support/retirement.ts';
import { eventually } from '../support/wait.ts';

const cluster = useCluster();
const all = ['listed', 'scanned'].map((name) => new RetiringWidgets(cluster, name));
const [listed, scanned] = all;
const childKinds = [{ apiVersion: 'v1', kind: 'ConfigMap' }];
useController(cluster, async () => {
  await cluster.apply(all.flatMap(({ crds }) => crds));
  await cluster.startGarbageCollector();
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
