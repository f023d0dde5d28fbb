import { randomUUID } from 'node:crypto';
import { test } from 'vitest';
import { DEFAULT_NAMESPACE } from '../../controller/api/object.ts';
import { liftFence } from '../../controller/fence/fence.ts';
import { install } from '../../controller/kube/install.ts';
import { inParallel } from '../../controller/kube/parallel.ts';
import { CONFIG_MAPS } from '../../controller/kube/resources.ts';
import { useCluster } from '../support/cluster.ts';
import { Widgets } from '../support/widgets.ts';
import { percentile, range, report, serverCpu, sized, startMeasured, untilCounted } from './rig.ts';

const WRITES = sized(1000);
const ROUNDS = 5;
const cluster = useCluster();

async function cpuMsPer(write: (index: number) => Promise<unknown>) {
  const before = await serverCpu(cluster);
  await inParallel(range(WRITES), write, 4);
  return (1000 * ((await serverCpu(cluster)) - before)) / WRITES;
}

/** The median of the rounds, after one that warms up. */
async function cpuMsPerWrite() {
  const { client } = cluster;
  const rounds: { create: number; update: number }[] = [];
  for (const _ of range(ROUNDS + 1)) {
    const prefix = randomUUID();
    const nameOf = (index: number) => ({ name: `${prefix}-${index}`, namespace: 'default' });
    rounds.push({
      create: await cpuMsPer((index) =>
        client.create(CONFIG_MAPS, { apiVersion: 'v1', kind: 'ConfigMap', metadata: nameOf(index) }),
      ),
      update: await cpuMsPer((index) => client.patch(CONFIG_MAPS, nameOf(index), { data: { a: 'b' } })),
    });
  }
  return (verb: 'create' | 'update') =>
    percentile(
      rounds.slice(1).map((round) => round[verb]),
      0.5,
    );
}

test('an unrelated write beside cluster-scoped apps and an Unaware operator', async () => {
  await install(cluster.client, DEFAULT_NAMESPACE);
  const widgets = new Widgets(cluster, 'fenced', { scope: 'Cluster' });
  await cluster.apply(widgets.crds);
  // The new operator, whose objects are all inactive from the start: the longest list that the fence can need.
  const operators = { source: { standby: 'Label' }, target: { standby: 'Unaware', username: 'operator' } };
  await cluster.apply(widgets.manifest({ operators, apps: { groupBy: 'Object' } }));
  let created = 0;
  for (const apps of [sized(200), sized(1000)]) {
    await inParallel(range(apps).slice(created), (index) => widgets.old.create(`app-${index}`));
    created = apps;
    const controller = await startMeasured(cluster);
    await untilCounted(widgets, 'verified', apps);
    const running = await cpuMsPerWrite();
    await controller.stop();
    const fenced = await cpuMsPerWrite();
    await liftFence(cluster.client, widgets.migration);
    const bare = await cpuMsPerWrite();
    for (const verb of ['create', 'update'] as const) {
      report(`API server CPU to ${verb} a ConfigMap, beside ${apps} apps`, {
        'no fence and no controller: ms': bare(verb),
        'with the fence: × that': fenced(verb) / bare(verb),
        "with the controller's watch too: × that": running(verb) / bare(verb),
      });
    }
  }
});
