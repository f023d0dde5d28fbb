import { expect, onTestFinished, test, type TestContext } from 'vitest';
import { DEFAULT_NAMESPACE, qualifiedName, type Resource } from '../../controller/api/object.ts';
import type { KubeClient } from '../../controller/kube/client.ts';
import { install } from '../../controller/kube/install.ts';
import { inParallel } from '../../controller/kube/parallel.ts';
import { CONFIG_MAPS, CRDS } from '../../controller/kube/resources.ts';
import { DEFAULTS } from '../../controller/manager/defaults.ts';
import { Cluster } from '../support/cluster.ts';
import { run } from '../support/process.ts';
import { BEHIND_PROXIES, startIdleOperator } from '../support/proxied-widgets.ts';
import { requireTool } from '../support/tools.ts';
import { eventually } from '../support/wait.ts';
import { Widgets } from '../support/widgets.ts';
import {
  createWithStatus,
  Fleet,
  IN_FLIGHT,
  percentile,
  report,
  seconds,
  sized,
  specOf,
  serverCpu,
  startMeasured,
  UNLIMITED,
} from './rig.ts';

const ROUNDS = Number(process.env['BENCH_ROUNDS'] ?? 3);
const APPS = sized(500);
/** `keepOriginals` needs only the new operator behind a proxy. */
const KEEPING = {
  ...BEHIND_PROXIES,
  operators: { ...BEHIND_PROXIES.operators, source: { standby: 'Label' } },
  handover: { drainSeconds: 0 },
};

/** A control plane with shadowshift's CRDs. Nothing that an earlier round stored can slow it down. */
async function freshCluster() {
  const cluster = new Cluster();
  onTestFinished(() => cluster.stop());
  await cluster.start();
  const client = await cluster.connect();
  await install(client, DEFAULT_NAMESPACE);
  return { cluster, client };
}

/** Make it before the fleet: for a CRD's first five seconds, the API server delays each create by two. */
async function emptyKind(cluster: Cluster, name: string) {
  const widgets = new Widgets(cluster, name);
  await cluster.apply(widgets.crds[1]!);
  return widgets.new;
}

/** The seconds that `work` takes, and the CPU seconds that the API server spends meanwhile. */
async function measure(cluster: Cluster, work: () => Promise<unknown>) {
  const before = await serverCpu(cluster);
  const time = await seconds(work);
  return { time, serverCpu: (await serverCpu(cluster)) - before };
}

/** The writes that the design cannot do without, on a kind of their own: no fresh read, watch or Event. Dry runs are timed apart. */
async function measureScript(fleet: Fleet, bare: Widgets['new'], client: KubeClient, keepOriginals: boolean) {
  const create = (name: string) => createWithStatus(client, bare, bare.manifest(name, specOf('replicas')));
  const floor = await measure(fleet.cluster, () => inParallel(fleet.names, create, IN_FLIGHT));
  // A copy also reads the sources, and gives each app a record with a status.
  const recordOf = (app: string) => `${app}/record`;
  const rest = await seconds(async () => {
    await client.list(fleet.old.resource);
    await inParallel(fleet.apps, (app) => create(recordOf(app)), IN_FLIGHT);
  });
  const namesOf = Map.groupBy(fleet.names, (name) => name.split('/')[0]);
  const mark = (app: string, resource: Resource, state: string, dryRun?: true) =>
    Promise.all(
      namesOf
        .get(app)!
        .map((name) =>
          client.patch(resource, bare.nameOf(name), { metadata: { annotations: { state } } }, { dryRun }),
        ),
    );
  const afterCommit = async (app: string, dryRun?: true) => {
    if (!keepOriginals) await mark(app, CONFIG_MAPS, 're-pointed', dryRun);
    await mark(app, bare.resource, 'active', dryRun);
    await mark(app, bare.resource, 'reopened', dryRun);
  };
  const cutOver = async (app: string) => {
    const record = (step: string) => bare.patch(recordOf(app), { status: { step } }, 'status');
    await record('closing');
    await mark(app, bare.resource, 'closed');
    await record('committed');
    await afterCommit(app);
    await record('done');
  };
  const dryRuns = await seconds(() =>
    inParallel(fleet.apps, (app) => afterCommit(app, true), DEFAULTS.maxHandovers),
  );
  const cutover = await seconds(() => inParallel(fleet.apps, cutOver, DEFAULTS.maxHandovers));
  // The controller would list these objects in its search for children.
  const crd = { name: qualifiedName(bare.resource) };
  await client.delete(CRDS, crd);
  await eventually(async () => (await client.get(CRDS, crd)) === undefined, { timeoutMs: 300_000 });
  return { floor, copy: floor.time + rest, inAll: floor.time + rest + cutover, dryRuns };
}

async function measurePipeline({ cluster, migration }: Fleet, piped: Widgets['new'], context: TestContext) {
  const env = {
    KUBECONFIG: cluster.kubeconfig,
    KUBECACHEDIR: cluster.plane.folder,
    // The release that came with the API server. Others on PATH can be twice as slow.
    KUBECTL: cluster.plane.binaries.kubectl ?? requireTool(context, 'kubectl'),
    JQ: requireTool(context, 'jq'),
  };
  const rewrite = `.items[] | {apiVersion: "${piped.resource.apiVersion}", kind, metadata: (.metadata | {name, namespace}), spec: (.spec | .replicas = .size | del(.size)), status}`;
  const read = `"$KUBECTL" get widgets.${migration}.example.com -A -o json | "$JQ" '${rewrite}'`;
  const script = `set -eo pipefail; objects=$(${read}); "$KUBECTL" create -f - <<<"$objects"; "$KUBECTL" apply --server-side --subresource=status -f - <<<"$objects"`;
  return seconds(async () => expect(await run('bash', ['-c', script], { env })).toMatchObject({ code: 0 }));
}

async function measureRound(context: TestContext, keepOriginals: boolean): Promise<Record<string, number>> {
  const { cluster, client } = await freshCluster();
  const [bare, piped] = [await emptyKind(cluster, 'bare'), await emptyKind(cluster, 'piped')];
  const fleet = await new Fleet(cluster, 'round', APPS).populate(client);
  const { floor, ...script } = await measureScript(fleet, bare, client, keepOriginals);

  const controller = await startMeasured(cluster);
  const operator = keepOriginals ? await startIdleOperator(cluster, fleet, KEEPING, 'target') : undefined;
  const copy = await measure(cluster, () => fleet.copy(keepOriginals ? KEEPING : {}));
  const [copyCpu, copyRequests] = [controller.cpuSeconds(), await controller.requests()];
  const cutover = await measure(cluster, () => fleet.moveAll(client, 'CutOver', 'cutOver'));
  const [cpu, requests] = [controller.cpuSeconds(), await controller.requests()];
  await Promise.all([controller.stop(), operator?.stop()]);

  const pipeline = keepOriginals ? undefined : await measurePipeline(fleet, piped, context);
  await cluster.stop();
  const rate = (time: number) => fleet.names.length / time;
  const msPerApp = (time: number) => (1000 * time) / APPS;
  return {
    'floor: objects/s': rate(floor.time),
    '  API server CPU for as many objects as an app has: ms': msPerApp(floor.serverCpu),
    ...(pipeline && {
      'kubectl pipeline: objects/s': rate(pipeline),
      '  pipeline × floor': floor.time / pipeline,
    }),
    'verified copy: objects/s': rate(copy.time),
    '  × floor': floor.time / copy.time,
    '  the bare script × floor': floor.time / script.copy,
    '  requests per app': copyRequests / APPS,
    '  API server CPU per app: ms': msPerApp(copy.serverCpu),
    '  controller CPU per app: ms': msPerApp(copyCpu),
    'copy and cutover: objects/s': rate(copy.time + cutover.time),
    '  × floor, in all': floor.time / (copy.time + cutover.time),
    '  the bare script × floor, in all': floor.time / script.inAll,
    '    with the dry runs': floor.time / (script.inAll + script.dryRuns),
    '  requests per app, in all': requests / APPS,
    '  API server CPU per app, in all: ms': msPerApp(copy.serverCpu + cutover.serverCpu),
    '  controller CPU per app, in all: ms': msPerApp(cpu),
  };
}

test.for(['keepOriginals', 're-pointing'])('throughput with %s', async (mode, context) => {
  const rounds: Record<string, number>[] = [];
  while (rounds.length < ROUNDS) rounds.push(await measureRound(context, mode === 'keepOriginals'));
  const figures = (name: string) => rounds.map((round) => round[name]!);
  const shown = (name: string) =>
    `${percentile(figures(name), 0.5).toPrecision(3)}  (${figures(name)
      .map((each) => each.toPrecision(3))
      .join(', ')})`;
  report(
    `Throughput with ${mode}: ${APPS} apps, median and each round`,
    Object.fromEntries(Object.keys(rounds[0]!).map((name) => [name, shown(name)])),
  );
});

test('time closed beside three bare rounds of patches', async () => {
  const { cluster, client } = await freshCluster();
  const fleet = await new Fleet(cluster, 'closed', sized(200)).populate(client);
  const bare = await emptyKind(cluster, 'patched');
  await inParallel(fleet.names, (name) =>
    createWithStatus(client, bare, bare.manifest(name, specOf('replicas'))),
  );
  const controller = await startMeasured(cluster, [...UNLIMITED, '--log-level=debug']);
  await fleet.copy();
  const [floors, closed]: [number[], number[]] = [[], []];
  for (const app of fleet.apps) {
    const names = fleet.names.filter((name) => name.startsWith(`${app}/`)).map((name) => bare.nameOf(name));
    const threeRounds = async () => {
      for (const [round, resource] of [bare.resource, CONFIG_MAPS, bare.resource].entries()) {
        await Promise.all(
          names.map((name) =>
            client.patch(resource, name, { metadata: { annotations: { round: String(round) } } }),
          ),
        );
      }
    };
    floors.push(1000 * (await seconds(threeRounds)));
    await fleet.request(client, [app], 'CutOver');
    const line = await eventually(
      () => new RegExp(`"app":"${app}","closedMs":(\\d+)`).exec(controller.stdout()) ?? false,
      { intervalMs: 20 },
    );
    closed.push(Number((line as RegExpExecArray)[1]));
  }
  await controller.stop();
  const spread = (values: number[]) =>
    `${percentile(values, 0.5).toFixed(0)} / ${percentile(values, 0.99).toFixed(0)}`;
  report(`Time closed: ${fleet.apps.length} apps, one at a time`, {
    'three bare rounds: p50 / p99 ms': spread(floors),
    'closed: p50 / p99 ms': spread(closed),
    '  median × bare': percentile(closed, 0.5) / percentile(floors, 0.5),
  });
});
