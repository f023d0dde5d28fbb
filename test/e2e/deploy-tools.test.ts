import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import type { KubeObject } from '../../controller/api/object.ts';
import type { JsonObject } from '../../controller/data/json.ts';
import { toYaml } from '../../controller/data/yaml.ts';
import { useCluster } from '../support/cluster.ts';
import { useController } from '../support/controller.ts';
import { run, type RunResult } from '../support/process.ts';
import { scratchFolder } from '../support/scratch.ts';
import { requireTool } from '../support/tools.ts';
import { eventually } from '../support/wait.ts';
import { Widgets } from '../support/widgets.ts';

const cluster = useCluster();
const widgets = new Widgets(cluster, 'tools');
useController(cluster, async () => {
  await cluster.apply(widgets.crds);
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

test.each([
  [
    'argo',
    'argocd.argoproj.io/sync-options',
    'Prune=false',
    { 'argocd.argoproj.io/sync-options': 'Validate=true' },
  ],
  [
    'flux',
    'kustomize.toolkit.fluxcd.io/prune',
    'disabled',
    { 'kustomize.toolkit.fluxcd.io/prune': 'enabled' },
  ],
])(
  'a loop that applies and prunes as %s does loses nothing, and its own annotation is back at the end',
  async (tool, key, optOut, annotations) => {
    const app = await appIn(tool);
    const labels = { 'tracked-by': tool };
    /** Applies what is in Git, then deletes every other tracked object that has not opted out. */
    async function sync(manifest: KubeObject) {
      const { resource } =
        manifest.apiVersion === widgets.old.resource.apiVersion ? widgets.old : widgets.new;
      await cluster.client.apply(resource, manifest, { fieldManager: tool });
      // The tool has just overwritten the opt-out with its own value, and shadowshift puts it back.
      await eventually(async () => {
        const { annotations: now } = (await cluster.get(manifest))!.metadata;
        return !now?.['shadowshift.dev/state'] || now[key]!.includes(optOut);
      });
      const other = resource === widgets.old.resource ? widgets.new : widgets.old;
      for (const { metadata } of (
        await cluster.client.list(other.resource, { labelSelector: `tracked-by=${tool}` })
      ).items) {
        if (!metadata.annotations?.[key]?.split(',').includes(optOut))
          await cluster.client.delete(other.resource, metadata);
      }
    }
    const metadata = { labels, annotations };
    await sync(app.old({ size: 1 }, metadata));
    await app.start();
    await sync(app.old({ size: 1 }, metadata));
    await widgets.move(tool, 'CutOver');
    await sync(app.old({ size: 2 }, metadata));
    await app.runs('new', { replicas: 2 });
    await sync(app.new({ replicas: 3 }, metadata));
    await app.runs('new', { replicas: 3 });
    await widgets.move(tool, 'Completed');
    await sync(app.new({ replicas: 3 }, metadata));
    expect((await widgets.new.get(`${tool}/web`))?.metadata.annotations).toEqual(annotations);
    await app.runs('new', { replicas: 3 });
  },
);
