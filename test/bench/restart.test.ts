import { test } from 'vitest';
import { DEFAULT_NAMESPACE } from '../../controller/api/object.ts';
import { install } from '../../controller/kube/install.ts';
import { inParallel } from '../../controller/kube/parallel.ts';
import { useCluster } from '../support/cluster.ts';
import { Fleet, IN_FLIGHT, report, seconds, sized, specOf, startMeasured } from './rig.ts';

const cluster = useCluster();

// Only one app is copied beforehand, which keeps this short. `size.test.ts` restarts with every app copied.
test('restart until a rollback is done', async () => {
  const client = await cluster.connect();
  await install(client, DEFAULT_NAMESPACE);
  const fleet = await new Fleet(cluster, 'restart', 1).populate(client);
  const first = await startMeasured(cluster);
  await fleet.copy();
  await fleet.moveSome(fleet.apps, 'CutOver');
  await first.stop();
  const others = new Fleet(cluster, 'restart', sized(50), 1000);
  const create = (name: string) =>
    client.create(others.old.resource, others.old.manifest(`more-${name}`, specOf('size')));
  await inParallel(others.apps, (app) => cluster.createNamespace(`more-${app}`));
  await inParallel(others.names, create, IN_FLIGHT);

  await fleet.request(client, fleet.apps, 'Mirrored');
  let cpu = 0;
  const time = await seconds(async () => {
    const controller = await startMeasured(cluster, []);
    await controller.waitFor(/"reason":"RolledBack"/, 600_000);
    cpu = controller.cpuSeconds();
  });
  report(`Restart with ${others.names.length} sources`, {
    'until an app is rolled back: s': time,
    '  controller CPU until then: s': cpu,
  });
});
