import { expect, test } from 'vitest';
import { DEFAULT_NAMESPACE } from '../../controller/api/object.ts';
import { install } from '../../controller/kube/install.ts';
import { inParallel } from '../../controller/kube/parallel.ts';
import { CONFIG_MAPS } from '../../controller/kube/resources.ts';
import { useCluster } from '../support/cluster.ts';
import { run } from '../support/process.ts';
import { requireTool } from '../support/tools.ts';
import { eventually } from '../support/wait.ts';
import { Widgets } from '../support/widgets.ts';
import {
  createWithStatus,
  Fleet,
  IN_FLIGHT,
  percentile,
  range,
  report,
  seconds,
  sized,
  specOf,
  startMeasured,
} from './rig.ts';

const cluster = useCluster();
const ROUNDS = Number(process.env['BENCH_ROUNDS'] ?? 3);

async function emptyKind(name: string) {
  const widgets = new Widgets(cluster, name);
  await cluster.apply(widgets.crds[1]!);
  return widgets.new;
}

test('throughput beside the floor and the kubectl pipeline', async (context) => {
  const env = {
    KUBECONFIG: cluster.kubeconfig,
    KUBECACHEDIR: cluster.plane.folder,
    KUBECTL: requireTool(context, 'kubectl'),
    JQ: requireTool(context, 'jq'),
  };
  const client = await cluster.connect();
  await install(client, DEFAULT_NAMESPACE);
  const rounds: Record<string, number>[] = [];
  for (const round of range(ROUNDS)) {
    const fleet = await new Fleet(cluster, `round${round}`, sized(300)).populate(client);
    const [bare, piped] = [await emptyKind(`bare${round}`), await emptyKind(`piped${round}`)];
    const rate = (time: number) => fleet.names.length / time;
    const floor = rate(
      await seconds(() =>
        inParallel(
          fleet.names,
          (name) => createWithStatus(client, bare, bare.manifest(name, specOf('replicas'))),
          IN_FLIGHT,
        ),
      ),
    );

    const controller = await startMeasured(cluster);
    const copy = await fleet.copy();
    const [copyCpu, copyRequests] = [controller.cpuSeconds(), await controller.requests()];
    const cutover = await fleet.moveAll(client, 'CutOver', 'cutOver');
    const [cpu, requests] = [controller.cpuSeconds(), await controller.requests()];
    await controller.stop();
    // Keeps the next round's controller from loading this one's objects.
    await cluster.client.patch(
      { apiVersion: 'shadowshift.dev/v1alpha1', kind: 'Migration', plural: 'migrations', namespaced: false },
      { name: fleet.migration },
      { metadata: { annotations: { 'shadowshift.dev/retired': 'true' } } },
    );

    const rewrite = `.items[] | {apiVersion: "${piped.resource.apiVersion}", kind, metadata: (.metadata | {name, namespace}), spec: (.spec | .replicas = .size | del(.size)), status}`;
    const read = `"$KUBECTL" get widgets.${fleet.migration}.example.com -A -o json | "$JQ" '${rewrite}'`;
    const script = `set -eo pipefail; objects=$(${read}); "$KUBECTL" create -f - <<<"$objects"; "$KUBECTL" apply --server-side --subresource=status -f - <<<"$objects"`;
    const pipeline = rate(
      await seconds(async () =>
        expect(await run('bash', ['-c', script], { env })).toMatchObject({ code: 0 }),
      ),
    );
    rounds.push({
      'floor: objects/s': floor,
      'kubectl pipeline: objects/s': pipeline,
      'verified copy: objects/s': rate(copy),
      '  × floor (target 0.6)': rate(copy) / floor,
      '  × pipeline (target 1.75)': rate(copy) / pipeline,
      "  controller's share of two cores": copyCpu / copy / 2,
      '  requests per app': copyRequests / fleet.apps.length,
      'copy and cutover: objects/s': rate(copy + cutover),
      '  × floor (target 0.22)': rate(copy + cutover) / floor,
      "  controller's share of two cores, in all": cpu / (copy + cutover) / 2,
      '  requests per app, in all': requests / fleet.apps.length,
    });
  }
  const figures = (name: string) => rounds.map((round) => round[name]!);
  const shown = (name: string) =>
    `${percentile(figures(name), 0.5).toPrecision(3)}  (${figures(name)
      .map((each) => each.toPrecision(3))
      .join(', ')})`;
  report(
    `Throughput: ${sized(300)} apps, median and each round`,
    Object.fromEntries(Object.keys(rounds[0]!).map((name) => [name, shown(name)])),
  );
});

test('time closed beside three bare rounds of patches', async () => {
  const client = await cluster.connect();
  await install(client, DEFAULT_NAMESPACE);
  const fleet = await new Fleet(cluster, 'closed', sized(200)).populate(client);
  const bare = await emptyKind('patched');
  await inParallel(fleet.names, (name) =>
    createWithStatus(client, bare, bare.manifest(name, specOf('replicas'))),
  );
  const controller = await startMeasured(cluster, '--log-level=debug');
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
    '  median × bare (target at most 2.5)': percentile(closed, 0.5) / percentile(floors, 0.5),
  });
});
