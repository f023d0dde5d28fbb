import { setTimeout as sleep } from 'node:timers/promises';
import { describe, test } from 'vitest';
import { DEFAULT_NAMESPACE } from '../../controller/api/object.ts';
import { install } from '../../controller/kube/install.ts';
import { useCluster } from '../support/cluster.ts';
import { runCli } from '../support/process.ts';
import { eventually } from '../support/wait.ts';
import { Fleet, percentile, range, report, seconds, sized, startMeasured, UNLIMITED } from './rig.ts';

const IDLE_SECONDS = 10;
const WRITES_TO_OBJECTS = /verb="(create|update|patch|delete)",resource="(widgets|configmaps|appmigrations)/;

describe.each([500, 5000])('scale: %i apps', (apps) => {
  const cluster = useCluster();

  test('copy, restart, idle and one edit', async () => {
    const client = await cluster.connect();
    await install(client, DEFAULT_NAMESPACE);
    const fleet = await new Fleet(cluster, 'scale', sized(apps)).populate(client);
    const first = await startMeasured(cluster);
    const copy = await fleet.copy();
    const [peak, copyCpu] = [first.peakMiB(), first.cpuSeconds()];
    const regretted = fleet.apps.slice(-1);
    await fleet.moveSome(regretted, 'CutOver');
    await first.stop();

    await fleet.request(client, regretted, 'Mirrored');
    let hurried;
    const untilRolledBack = await seconds(async () => {
      hurried = await startMeasured(cluster);
      await hurried.waitFor(/"reason":"RolledBack"/, 600_000);
    });
    await hurried.stop();

    const controller = await startMeasured(cluster);
    const restart = await seconds(() => controller.waitFor(/"reason":"Running"/, 600_000));
    const restartPeak = controller.peakMiB();
    await sleep(1000);
    const [restartWrites, beforeIdle] = [
      await controller.requests(WRITES_TO_OBJECTS),
      await controller.requests(),
    ];
    await sleep(IDLE_SECONDS * 1000);
    const beforeEdits = await controller.requests();
    const [edited, cpu, lags]: [string[], number, number[]] = [
      fleet.names.filter((_, index) => index % 10 === 0).slice(0, 50),
      controller.cpuSeconds(),
      [],
    ];
    for (const name of edited) {
      await fleet.old.patch(name, { spec: { size: 4 } });
      lags.push(
        1000 *
          (await seconds(() =>
            eventually(async () => (await fleet.new.spec(name))?.['replicas'] === 4, { intervalMs: 2 }),
          )),
      );
    }
    await sleep(500);
    const editCpu = controller.cpuSeconds() - cpu;
    report(`${fleet.names.length} sources in ${fleet.apps.length} apps`, {
      'verified copy: s': copy,
      '  ms per object': (1000 * copy) / fleet.names.length,
      '  controller CPU: ms per object': (1000 * copyCpu) / fleet.names.length,
      '  peak RSS: MiB': peak,
      'restart until an app is rolled back: s': untilRolledBack,
      'restart until all are verified again: s': restart,
      '  peak RSS: MiB ': restartPeak,
      '  writes to objects and AppMigrations': restartWrites,
      [`idle: requests in ${IDLE_SECONDS} s, watches apart`]: beforeEdits - beforeIdle,
      'one edit: median ms until mirrored': percentile(lags, 0.5),
      '  requests': ((await controller.requests()) - beforeEdits) / edited.length,
      '  controller CPU: ms': (1000 * editCpu) / edited.length,
    });
  });
});

describe('extremes', () => {
  const cluster = useCluster();

  test.each([
    ['one app of 2,000 objects', 'many', sized(2000), undefined],
    [
      'one app of 10 objects of 1 MiB',
      'large',
      10,
      { size: 1, notes: { items: range(1024).map((index) => `${index}`.padEnd(1020, '.')) } },
    ],
  ])('%s', async (title, name, count, spec) => {
    const client = await cluster.connect();
    await install(client, DEFAULT_NAMESPACE);
    const fleet = await new Fleet(cluster, name, 1, count).populate(client, spec);
    const controller = await startMeasured(cluster, [...UNLIMITED, '--log-level=debug']);
    const copy = await fleet.copy();
    const [cutover, rollback] = [
      await fleet.moveAll(client, 'CutOver', 'cutOver'),
      await fleet.moveAll(client, 'Mirrored', 'verified'),
    ];
    const closed = [...controller.stdout().matchAll(/"closedMs":(\d+)/g)].map(([, ms]) => Number(ms) / 1000);
    report(title, {
      'verified copy: s': copy,
      'cutover: s': cutover,
      'rollback: s': rollback,
      'closed in each: s': closed.join(', '),
      'cutover and complete: s': await fleet.moveAll(client, 'Completed', 'completed'),
      'peak RSS: MiB': controller.peakMiB(),
    });
    await fleet.deleteMigration();
    await controller.stop();
  });

  test('start-up', async () => {
    const times: number[] = [];
    for (const _ of range(9)) times.push(1000 * (await seconds(() => runCli(['--help']))));
    report('Start-up', { '--help: median ms': percentile(times, 0.5) });
  });
});
