import { describe, test } from 'vitest';
import { DEFAULT_NAMESPACE } from '../../controller/api/object.ts';
import { install } from '../../controller/kube/install.ts';
import { useCluster } from '../support/cluster.ts';
import { Fleet, report, serverCpu, sized, startMeasured } from './rig.ts';

describe.each([200, 2000])('%i apps in one namespace', (count) => {
  const cluster = useCluster();

  test('copy, cutover and complete', async () => {
    const client = await cluster.connect();
    await install(client, DEFAULT_NAMESPACE);
    const fleet = await new Fleet(cluster, 'dense', 1, sized(count)).populate(client);
    fleet.apps = fleet.names;
    const controller = await startMeasured(cluster);
    const spent = async () => ({
      requests: await controller.requests(),
      'controller CPU, ms': 1000 * controller.cpuSeconds(),
      'API server CPU, ms': 1000 * (await serverCpu(cluster)),
    });
    const stages = {
      copy: () => fleet.copy({ apps: { groupBy: 'Object' } }),
      cutover: () => fleet.moveAll(client, 'CutOver', 'cutOver'),
      complete: () => fleet.moveAll(client, 'Completed', 'completed'),
    };
    for (const [name, stage] of Object.entries(stages)) {
      const before = await spent();
      await stage();
      const rows = Object.entries(await spent()).map(([what, sum]) => [
        what,
        (sum - before[what]) / fleet.apps.length,
      ]);
      report(`${fleet.apps.length} apps in one namespace: ${name}, per app`, Object.fromEntries(rows));
    }
  });
});
