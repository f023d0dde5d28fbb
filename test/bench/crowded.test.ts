import { expect, onTestFinished, test } from 'vitest';
import { serverMetric } from '../support/metrics.ts';
import { useCrowdedCluster } from './crowd.ts';
import { Fleet, range, report, seconds, sized, startMeasured } from './rig.ts';

const crowd = useCrowdedCluster();
const { cluster } = crowd;
const APPS = sized(300);
const BUSY_APPS = 16;

/** Apps of one object with one child. */
const fleetOf = (name: string, apps: number) => new Fleet(cluster, name, apps, 1).populate(cluster.client);

/** At its default flags, and at a distance. */
async function startController() {
  const controller = await startMeasured(cluster, [`--kubeconfig=${crowd.kubeconfig}`]);
  onTestFinished(() => controller.stop().then(() => undefined));
  return controller;
}

test('plan', async () => {
  const rows = {};
  for (const apps of [sized(30), APPS]) {
    const fleet = await fleetOf(`plan-${apps}`, apps);
    const args = ['plan', '-f', '-', `--kubeconfig=${crowd.kubeconfig}`];
    const requests = () =>
      serverMetric(cluster, /^apiserver_request_total.*verb="(LIST|GET|POST|PATCH|PUT|APPLY)"/);
    const before = await requests();
    rows[`${apps} apps: s`] = await seconds(async () =>
      expect(await cluster.cli(args, { input: JSON.stringify(fleet.manifest()) })).toMatchObject({ code: 0 }),
    );
    rows[`${apps} apps: requests`] = (await requests()) - before;
  }
  report('Crowded: plan', rows);
});

test('rollback beside other work', async () => {
  const fleet = await fleetOf('busy', 2 * BUSY_APPS + 3);
  const controller = await startController();
  await fleet.copy();
  const [completing, queued] = [fleet.apps.slice(0, BUSY_APPS), fleet.apps.slice(BUSY_APPS, 2 * BUSY_APPS)];
  const [alone, besideCompletions, besideCutovers] = fleet.apps.slice(-3) as [string, string, string];
  await fleet.moveSome([...completing, alone, besideCompletions, besideCutovers], 'CutOver');
  const rollBack = (app: string) => fleet.moveSome([app], 'Mirrored');
  const beforeAlone = await controller.requests();
  const aloneSeconds = await rollBack(alone);
  const perRollback = (await controller.requests()) - beforeAlone;

  /** Asks for the rollback once the other work has used up the rate limit's burst. */
  async function rollBackBeside(app: string, others: string[], state: 'Completed' | 'CutOver') {
    const before = await controller.requests();
    const work = fleet.moveSome(others, state);
    while ((await controller.requests()) < before + 75)
      await new Promise((resolve) => setTimeout(resolve, 50));
    const time = await rollBack(app);
    return { time, workTime: await work, requests: (await controller.requests()) - before - perRollback };
  }
  const completions = await rollBackBeside(besideCompletions, completing, 'Completed');
  const cutovers = await rollBackBeside(besideCutovers, queued, 'CutOver');
  report('Crowded: a rollback', {
    'alone: s': aloneSeconds,
    '  requests': perRollback,
    [`while ${BUSY_APPS} apps complete: s`]: completions.time,
    '  those completions: s': completions.workTime,
    '  requests per completed app': completions.requests / BUSY_APPS,
    [`while ${BUSY_APPS} apps cut over: s`]: cutovers.time,
    '  requests per cutover': cutovers.requests / BUSY_APPS,
  });
  await fleet.moveSome(queued, 'Mirrored');
  await fleet.deleteMigration();
});

test('connections', async () => {
  const fleets = await Promise.all(range(3).map((index) => fleetOf(`linked-${index}`, 1)));
  const controller = await startController();
  const rows = {};
  for (const [index, fleet] of fleets.entries()) {
    await fleet.copy();
    rows[`${index + 1} Migrations: connections`] = crowd.connections;
    rows[`${index + 1} Migrations: watches opened`] = await controller.watches();
  }
  report('Crowded: connections to the API server', rows);
  for (const fleet of fleets) await fleet.deleteMigration();
});

test('requests per cutover', async () => {
  const controller = await startController();
  for (const [hasChild, drainSeconds] of [
    [false, 0],
    [true, 0],
    [true, 2],
  ] as const) {
    const fleet = new Fleet(cluster, `cutover-${hasChild}-${drainSeconds}`, BUSY_APPS, 1);
    fleet.hasChildren = hasChild;
    await fleet.populate(cluster.client);
    await fleet.copy({ handover: { drainSeconds } });
    const kinds = ['get|list', 'patch|update', 'create'];
    const counts = () =>
      Promise.all(kinds.map((verbs) => controller.requests(new RegExp(`verb="(${verbs})"`))));
    const before = await counts();
    await fleet.moveAll(cluster.client, 'CutOver', 'cutOver');
    const each = (await counts()).map((count, at) => [kinds[at], (count - before[at]!) / BUSY_APPS]);
    const title = `Crowded: requests per cutover, ${hasChild ? 'one child' : 'no child'}, drainSeconds ${drainSeconds}`;
    report(title, Object.fromEntries(each));
  }
});

test('requests in a batch', async () => {
  const fleet = await fleetOf('batch', APPS);
  const controller = await startController();
  const rows = {};
  const stages = {
    copy: () => fleet.copy(),
    cutover: () => fleet.moveAll(cluster.client, 'CutOver', 'cutOver'),
    complete: () => fleet.moveAll(cluster.client, 'Completed', 'completed'),
  };
  for (const [name, stage] of Object.entries(stages)) {
    const before = await controller.requests();
    rows[`${name}: s`] = await stage();
    rows[`${name}: requests per app`] = ((await controller.requests()) - before) / APPS;
  }
  report(`Crowded: ${APPS} apps at once`, { ...rows, 'peak RSS: MiB': controller.peakMiB() });
});
