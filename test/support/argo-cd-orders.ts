import { beforeAll, describe, expect, test } from 'vitest';
import { ArgoApplication, startArgoCd } from './argo-cd.ts';
import type { Cluster } from './cluster.ts';
import { useController } from './controller.ts';
import { testKnownOrders, testRandomOrders } from './deploy-orders.ts';
import { DeployedApp } from './deploy-tools.ts';
import { eventually } from './wait.ts';
import { Widgets } from './widgets.ts';

const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';
/** For a sync that the fence refuses until the controller has seen it, however busy the machine is. */
const PATIENT = { retries: 60 };

/** The same cluster under its own address, which is how a hub's Argo CD sees it. */
function asRemoteCluster({ plane }: Cluster) {
  const labels = { 'argocd.argoproj.io/secret-type': 'cluster' };
  const config = JSON.stringify({ bearerToken: plane.tokenOf(), tlsClientConfig: { insecure: true } });
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'spoke', namespace: 'argocd', labels },
    stringData: { name: 'spoke', server: plane.server, config },
  };
}

/** The way of tracking is a setting of the whole Argo CD, so each has a test file of its own. */
export function testArgoCd(cluster: Cluster, tracking: 'label' | 'annotation', settings = {}) {
  const widgets = new Widgets(cluster, 'argo');
  const controller = useController(cluster, async () => {
    await cluster.apply(widgets.crds);
    await startArgoCd(cluster, { settings: { ...settings, 'application.resourceTrackingMethod': tracking } });
    await cluster.apply(asRemoteCluster(cluster));
    for (const side of [widgets.old, widgets.new])
      await cluster.proveGarbageCollector(side.manifest('default/x'));
  });
  beforeAll(() => widgets.migrate());

  async function deployed(name: string, options: ArgoApplication['options'] = {}, metadata = {}) {
    const application = new ArgoApplication(cluster, name, options);
    const tool = {
      deploy: (objects: object[]) => application.push(objects).then(() => application.outcome()),
      uninstall: () => application.delete().then(() => undefined),
    };
    return { app: await new DeployedApp(widgets, name, tool, metadata).start(), application };
  }

  describe.concurrent.each([
    ['client-side', [], 1],
    ['server-side', ['ServerSideApply=true'], 2],
  ] as const)(`Argo CD, tracking by ${tracking} and applying %s`, (_, options, index) => {
    const syncOptions = [...options];
    const start = async (suffix: string) => (await deployed(`a${index}-${suffix}`, { syncOptions })).app;
    testKnownOrders({ start });
    testRandomOrders({ start }, index + (tracking === 'label' ? 10 : 20));

    test('a manifest with sync-options of its own stays Synced, and is still not pruned', async () => {
      const annotations = { [SYNC_OPTIONS]: 'Validate=false' };
      const { app, application } = await deployed(
        `a${index}-own`,
        { syncOptions, ...PATIENT },
        { annotations },
      );
      const staysSynced = async (api: 'old' | 'new') => {
        await application.refresh();
        await application.synced();
        expect((await widgets[api].get(app.object))?.metadata.annotations).toMatchObject(annotations);
      };
      await staysSynced('old');
      await app.deploy('new', 2);
      await app.runs('old', 2);
      await staysSynced('new');
      await widgets.move(app.name, 'CutOver');
      await staysSynced('new');
      await app.deploy('old', 3);
      await app.runs('new', 3);
      await staysSynced('old');
    });
  });

  describe.concurrent(`Argo CD, tracking by ${tracking}`, () => {
    test.for([
      ['Mirrored', 'old', 'file'],
      ['Mirrored', 'new', 'application'],
      ['CutOver', 'old', 'file'],
      ['CutOver', 'old', 'application'],
      ['CutOver', 'new', 'file'],
      ['Completed', 'new', 'file'],
    ] as const)('%s on %s manifests: deleting the %s removes the workload', async ([state, api, what]) => {
      const { app, application } = await deployed(`${state.toLowerCase()}-${api}-${what}`, PATIENT);
      await app.deploy(api, 1);
      await widgets.move(app.name, state);
      await (what === 'file' ? application.push([]) : application.delete());
      await app.isGone();
      if (what === 'application') await eventually(async () => !(await application.get()));
    });

    test('out of sight, the side that it wrote last counts, and unknown refuses complete', async () => {
      const destination = { server: cluster.plane.server, namespace: 'hub' };
      const { app } = await deployed('hub', { spec: { destination } });
      await widgets.move(app.name, 'CutOver');
      await app.names('Unknown');
      expect(await app.cli('complete', '--yes')).toMatchObject({
        code: 1,
        stdout: expect.stringContaining('it is unknown'),
      });
      for (const [api, size, side] of [
        ['new', 2, 'Target'],
        ['old', 3, 'Source'],
        ['new', 4, 'Target'],
      ] as const) {
        // The times in managedFields are whole seconds.
        const second = Math.floor(Date.now() / 1000);
        await eventually(() => Math.floor(Date.now() / 1000) > second);
        await app.deploy(api, size);
        await app.runs('new', size);
        await app.names(side);
      }
      expect(await app.cli('complete', '--yes')).toMatchObject({ code: 0 });
      expect(await app.tool.deploy([app.manifest('old', 4)])).toBeDefined();
      await app.keepsChild('new');
    });
  });

  // Argo CD races the controller for this delete. With the controller stopped, it always comes first.
  test(`Argo CD, tracking by ${tracking}, deletes a completed app's application at its next refresh`, async () => {
    const { app, application } = await deployed('completed-new-application');
    await app.deploy('new', 1);
    await widgets.move(app.name, 'Completed');
    await controller.stop();
    await application.delete();
    await eventually(async () =>
      expect(JSON.stringify((await application.get())?.status)).toContain('keeps Argo CD from pruning'),
    );
    await controller.start();
    await application.refreshUntilGone();
    await app.isGone();
  });
  return { widgets, deployed };
}
