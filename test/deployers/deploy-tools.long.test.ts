import { join } from 'node:path';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import type { KubeObject } from '../../controller/api/object.ts';
import type { JsonObject } from '../../controller/data/json.ts';
import { toYaml } from '../../controller/data/yaml.ts';
import { useCluster } from '../support/cluster.ts';
import { useController } from '../support/controller.ts';
import { testKnownOrders, testRandomOrders } from '../support/deploy-orders.ts';
import { DeployedApp, fluxLoop, KUSTOMIZATION_CRD } from '../support/deploy-tools.ts';
import { run, type RunResult } from '../support/process.ts';
import { scratchFolder } from '../support/scratch.ts';
import { requireTool } from '../support/tools.ts';
import { eventually } from '../support/wait.ts';
import { Widgets } from '../support/widgets.ts';

const cluster = useCluster();
const widgets = new Widgets(cluster, 'tools');
useController(cluster, async () => {
  await cluster.apply([...widgets.crds, KUSTOMIZATION_CRD]);
  for (const side of [widgets.old, widgets.new])
    await cluster.proveGarbageCollector(side.manifest('default/x'));
});
beforeAll(() => widgets.migrate());

const succeeds = (result: RunResult) =>
  expect(result, result.stderr + result.stdout).toMatchObject({ code: 0 });

/** One app with a child, in the namespace of that name. */
async function appIn(app: string) {
  const name = `${await cluster.createNamespace(app)}/web`;
  let child: KubeObject;
  return {
    old: (spec: JsonObject, metadata = {}) => widgets.old.manifest(name, spec, metadata),
    new: (spec: JsonObject, metadata = {}) => widgets.new.manifest(name, spec, metadata),
    async start() {
      child = await widgets.addChild((await widgets.old.get(name))!, 'data');
      await widgets.until(app, { phase: 'Verified', children: 1 });
    },
    /** The active side has exactly this spec, and still has the child. */
    async runs(side: 'old' | 'new', spec: JsonObject) {
      await eventually(async () =>
        expect(await widgets[side].spec(name)).toEqual(side === 'new' ? { ...spec, mode: 'auto' } : spec),
      );
      await widgets.until(app, { findingCount: 0 });
      expect(await widgets.ownersOf(child)).toEqual([(await widgets[side].get(name))?.metadata.uid]);
    },
  };
}

test.each([
  ['client-side', []],
  ['server-side', ['--server-side']],
])('kubectl applies %s before, during and after', async (mode, flags) => {
  const app = await appIn(mode);
  const apply = async (manifest: KubeObject) =>
    succeeds(await cluster.kubectl(['apply', ...flags, '-f', '-'], toYaml(manifest)));
  await apply(app.old({ size: 1, image: 'a', big: 1 }));
  await app.start();
  await widgets.move(mode, 'CutOver');
  await apply(app.old({ size: 2, image: 'a', big: 1 }));
  await app.runs('new', { replicas: 2, image: 'a', big: 1 });
  await apply(app.new({ replicas: 3, image: 'b' }));
  await app.runs('new', { replicas: 3, image: 'b' });
  await widgets.move(mode, 'Mirrored');
  await app.runs('old', { size: 3, image: 'b' });
  await apply(app.old({ size: 4, image: 'c' }));
  await widgets.move(mode, 'Completed');
  await apply(app.new({ replicas: 5 }));
  await app.runs('new', { replicas: 5 });
});

describe.concurrent('a tool without an opt-out', () => {
  vi.stubEnv('KUBECTL_APPLYSET', 'true');
  const allowed = [widgets.old, widgets.new].map(
    ({ resource }) => `--prune-allowlist=${resource.apiVersion}/Widget`,
  );

  test.for([
    ['by-label', ['-l', 'team=a', ...allowed], { team: 'a' }],
    ['all', ['--all', ...allowed], undefined],
    ['apply-set', ['--applyset=web', '--server-side'], undefined],
  ] as const)(
    'kubectl apply --prune (%s) destroys nothing, whichever side is named and active',
    async ([mode, flags, labels]) => {
      const name = `prune-${mode}`;
      const app = await appIn(name);
      const manifests = { old: app.old({ size: 1 }, { labels }), new: app.new({ replicas: 1 }, { labels }) };
      const deploy = (side: 'old' | 'new', given: readonly string[] = flags) =>
        cluster.kubectl(['apply', '--prune', ...given, '-n', name, '-f', '-'], toYaml(manifests[side]));
      // The copy may be there before kubectl looks for what to prune.
      const withoutNewKind = flags.filter((flag) => flag !== allowed[1]);
      succeeds(await deploy('old', withoutNewKind));
      await app.start();
      succeeds(await deploy('old', withoutNewKind));
      expect((await deploy('new')).stderr).toContain('standby copy');
      expect((await deploy('old')).stderr).toMatch(/pruning.*standby copy/);
      await app.runs('old', { size: 1 });

      await widgets.move(name, 'CutOver');
      expect((await deploy('old')).stderr).toContain('kubectl delete --now');
      expect((await deploy('new')).stderr).toContain('keeps this object for rollback');
      expect((await deploy('old')).stderr).toContain('kubectl delete --now');
      await app.runs('new', { replicas: 1 });

      await widgets.move(name, 'Mirrored');
      expect((await deploy('new')).stderr).toContain('standby copy');
      await app.runs('old', { size: 1 });

      await widgets.move(name, 'CutOver');
      succeeds(await cluster.kubectl(['delete', '--now', '-f', '-'], toYaml(manifests.new)));
      expect(await widgets.new.get(`${name}/web`)).toBeUndefined();
    },
  );

  test('kubectl deletes a mirrored source as ever, and a completed target', async () => {
    for (const [state, side] of [
      ['Mirrored', 'old'],
      ['Completed', 'new'],
    ] as const) {
      const app = await appIn(`deleted-${side}`);
      succeeds(await cluster.kubectl(['apply', '-f', '-'], toYaml(app.old({ size: 1 }))));
      await widgets.move(`deleted-${side}`, state);
      succeeds(await cluster.kubectl(['delete', '-f', '-'], toYaml(app[side]({}))));
    }
  });

  test('one that deletes before it applies is refused on either active side', async () => {
    const app = await appIn('deletes-first');
    succeeds(
      await cluster.kubectl(
        ['apply', '--server-side', '--field-manager=Terraform', '-f', '-'],
        toYaml(app.old({ size: 1 })),
      ),
    );
    await app.start();
    for (const [state, side] of [
      ['Mirrored', 'old'],
      ['CutOver', 'new'],
      ['Mirrored', 'old'],
    ] as const) {
      await widgets.move('deletes-first', state);
      await expect(widgets[side].delete('deletes-first/web')).rejects.toThrow('kubectl delete --now');
    }
    succeeds(await cluster.kubectl(['delete', '--now', '-f', '-'], toYaml(app.old({}))));
    await eventually(async () => expect(await widgets.new.get('deletes-first/web')).toBeUndefined());
  });
});

describe.each([
  ['client', 'false'],
  ['server', 'true'],
])('Helm, applying on the %s', (mode, serverSide) => {
  test('installs, upgrades, switches group and rolls back without losing the child', async (context) => {
    const program = requireTool(context, 'helm');
    const name = `helm-${mode}`;
    const app = await appIn(name);
    const home = scratchFolder();
    const env = {
      KUBECONFIG: cluster.kubeconfig,
      HELM_CACHE_HOME: home,
      HELM_CONFIG_HOME: home,
      KUBECACHEDIR: join(home, 'kube'),
    };
    const helm = (...args: string[]) =>
      run(program, [...args, '-n', name, `--server-side=${serverSide}`], { env });
    const chart = (manifest: KubeObject) =>
      scratchFolder({
        'Chart.yaml': 'apiVersion: v2\nname: web\nversion: 1.0.0\n',
        'templates/web.yaml': toYaml(manifest),
      });
    const upgrade = (manifest: KubeObject) => helm('upgrade', '--install', 'web', chart(manifest));

    succeeds(await upgrade(app.old({ size: 1, image: 'a' })));
    await app.start();
    await widgets.move(name, 'CutOver');
    succeeds(await upgrade(app.old({ size: 2, image: 'a' })));
    await app.runs('new', { replicas: 2, image: 'a' });
    expect(await cluster.cli(['complete', 'tools', name, '--yes'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('--force'),
    });

    succeeds(await upgrade(app.new({ replicas: 2, image: 'a' })));
    succeeds(await upgrade(app.new({ replicas: 3 })));
    await app.runs('new', { replicas: 3 });
    succeeds(await helm('rollback', 'web', '3'));
    await app.runs('new', { replicas: 2, image: 'a' });
    const across = await helm('rollback', 'web', '2');
    // Client-side, Helm cannot patch a custom resource that it kept earlier. Upgrading to that chart can.
    if (mode === 'client') expect(across.stderr).toContain('must be specified for an update');
    succeeds(mode === 'client' ? await upgrade(app.old({ size: 2, image: 'a' })) : across);
    await app.runs('new', { replicas: 2, image: 'a' });

    await widgets.move(name, 'Mirrored');
    succeeds(await upgrade(app.old({ size: 4, image: 'a' })));
    await app.runs('old', { size: 4, image: 'a' });
    await widgets.move(name, 'CutOver');
    succeeds(await upgrade(app.new({ replicas: 4, image: 'a' })));
    succeeds(await cluster.cli(['complete', 'tools', name, '--yes']));
    succeeds(await upgrade(app.new({ replicas: 5 })));
    await app.runs('new', { replicas: 5 });
    expect((await widgets.new.get(`${name}/web`))?.metadata.annotations).not.toHaveProperty([
      'helm.sh/resource-policy',
    ]);
  });
});

describe.concurrent('a loop that applies and prunes as Flux does', () => {
  const start = (suffix: string, metadata?: object) =>
    new DeployedApp(widgets, `flux-${suffix}`, fluxLoop(widgets, `flux-${suffix}`), metadata).start();
  testKnownOrders({ start });
  testRandomOrders({ start }, 4);

  test("sets only Flux's opt-out, and gives the manifest's own value back at the end", async () => {
    const annotations = { 'kustomize.toolkit.fluxcd.io/prune': 'enabled' };
    const app = await start('own', { annotations });
    for (const side of [widgets.old, widgets.new]) {
      const all = Object.entries((await side.get(app.object))?.metadata.annotations ?? {});
      expect(all.filter(([key]) => !key.startsWith('shadowshift.dev/'))).toEqual([
        ['kustomize.toolkit.fluxcd.io/prune', 'disabled'],
      ]);
    }
    await widgets.move(app.name, 'CutOver');
    await app.deploy('new', 3);
    await widgets.move(app.name, 'Completed');
    expect((await widgets.new.get(app.object))?.metadata.annotations).toEqual(annotations);
    await app.runs('new', 3);
  });

  test('a deleted Kustomization is reported, and once its target is deleted nothing is left', async () => {
    const app = await start('gone');
    await widgets.move(app.name, 'CutOver');
    expect(await app.tool.uninstall()).toBeUndefined();
    expect(await app.reports('Removed')).toContain(
      'kubectl delete -n flux-gone widgets.tools.example.com.shadow.dev/web',
    );
    await widgets.new.delete(app.object);
    await app.isGone();
  });

  test('only the tool may edit a copy, and what the old API cannot hold is a conflict that keeps the edit', async () => {
    const app = await start('tier');
    await expect(widgets.new.patch(app.object, { spec: { replicas: 9 } })).rejects.toThrow('standby copy');
    await app.deploy('new', 2, { tier: 'gold' });
    await widgets.blockedBy(app.name, { reason: 'Conflict', path: 'spec.tier' });
    await app.reports('Drifted');
    expect([await app.size('old'), await app.size('new')]).toEqual([1, 2]);
    await app.deploy('new', 2);
    await app.runs('old', 2);
    await app.deploy('new', 3, { tier: 'gold' });
    await widgets.blockedBy(app.name, { reason: 'Conflict' });
    succeeds(await app.cli('resolve', '--keep', 'source'));
    expect(await widgets.new.spec(app.object)).toEqual({ replicas: 2, image: 'web', mode: 'auto' });
  });

  test('a field of the new API that a revert cannot take back is reported', async () => {
    const app = await start('leftover');
    await widgets.move(app.name, 'CutOver');
    await app.deploy('new', 5, { tier: 'gold' });
    await eventually(async () => (await app.size('old')) === 5);
    await app.deploy('old', 1);
    await app.runs('new', 1);
    expect(await app.reports('Drifted')).toContain('spec.tier');
  });
});
