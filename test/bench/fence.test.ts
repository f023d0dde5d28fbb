import { test } from 'vitest';
import { DEFAULT_NAMESPACE } from '../../controller/api/object.ts';
import { liftFence } from '../../controller/fence/fence.ts';
import { install } from '../../controller/kube/install.ts';
import { inParallel } from '../../controller/kube/parallel.ts';
import { CONFIG_MAPS } from '../../controller/kube/resources.ts';
import { useCluster } from '../support/cluster.ts';
import { Widgets } from '../support/widgets.ts';
import { percentile, range, report, serverCpu, sized, startMeasured, untilCounted } from './rig.ts';

const WRITES = sized(500);
const cluster = useCluster();

/** The median of three rounds, after one that warms up. */
async function cpuMsPerWrite() {
  const configMap = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { generateName: 'a', namespace: 'default' },
  };
  const rounds: number[] = [];
  for (const _ of range(4)) {
    const before = await serverCpu(cluster);
    await inParallel(range(WRITES), () => cluster.client.create(CONFIG_MAPS, configMap), 4);
    rounds.push((1000 * ((await serverCpu(cluster)) - before)) / WRITES);
  }
  return percentile(rounds.slice(1), 0.5);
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
    report(`API server CPU for creating a ConfigMap, beside ${apps} apps`, {
      'no fence and no controller: ms': bare,
      'with the fence: × that': fenced / bare,
      "with the controller's watch too: × that": running / bare,
    });
  }
});
