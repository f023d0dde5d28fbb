import { beforeAll, describe, expect, test } from 'vitest';
import type { KubeObject, Resource } from '../../controller/api/object.ts';
import type { KubeClient } from '../../controller/kube/client.ts';
import { CONFIG_MAPS } from '../../controller/kube/resources.ts';
import { useCluster } from '../support/cluster.ts';
import { useController } from '../support/controller.ts';
import { eventually, untilRefused } from '../support/wait.ts';
import { ownerOf, Widgets } from '../support/widgets.ts';

const cluster = useCluster({ users: [{ name: 'operator', groups: ['system:masters'] }] });
const widgets = new Widgets(cluster, 'forward', { scale: true });
const [unaware, eager] = [new Widgets(cluster, 'unaware'), new Widgets(cluster, 'eager')];
const controller = useController(cluster, () =>
  cluster.apply([widgets, unaware, eager].flatMap(({ crds }) => crds)),
);
beforeAll(() => widgets.migrate({}, { when: "self.spec.?image.orValue('') != 'unroutable'" }));

async function cutOver(app: string, spec = {}) {
  await widgets.old.create(`${app}/web`, { size: 1, ...spec });
  await widgets.move(app, 'CutOver');
}
const targetHolds = (app: string, spec: object) =>
  eventually(async () => expect(await widgets.new.spec(`${app}/web`)).toMatchObject(spec));

describe('old manifests after cutover', () => {
  test('their edits reach the target past the defaults of its operator, and its status comes back', async () => {
    await cutOver('flow', { ports: [{ name: 'http', num: 80 }] });
    await widgets.new.patch('flow/web', {
      spec: { tier: 'default', ports: [{ name: 'http', number: 80, protocol: 'UDP' }] },
    });
    await widgets.old.patch('flow/web', {
      metadata: { labels: { new: 'label' } },
      spec: {
        size: 2,
        ports: [
          { name: 'tls', num: 443 },
          { name: 'http', num: 8080 },
        ],
      },
    });
    await targetHolds('flow', {
      replicas: 2,
      tier: 'default',
      ports: [
        { number: 443, protocol: 'TCP' },
        { number: 8080, protocol: 'UDP' },
      ],
    });
    const target = (await widgets.new.get('flow/web'))!;
    expect(target.metadata.labels).toEqual({ new: 'label' });
    await widgets.new.patch(
      'flow/web',
      { status: { ready: true, observedGeneration: target.metadata.generation } },
      'status',
    );
    await eventually(async () => {
      const source = (await widgets.old.get('flow/web'))!;
      expect(source['status']).toEqual({ ready: true, observedGeneration: source.metadata.generation });
    });
    await widgets.until('flow', { phase: 'CutOver', lastForwardedAt: expect.any(String) });
    await expect(widgets.old.patch('flow/web', { metadata: { labels: null } })).rejects.toThrow(
      'pause switch',
    );
    await expect(widgets.old.patch('flow/web', { status: { ready: false } }, 'status')).rejects.toThrow(
      'cut over',
    );
  });

  test.each([
    ['source', 5],
    ['target', 3],
  ])(
    'an edit on both sides overwrites neither, and holds back no other, until the %s is chosen',
    async (keep, replicas) => {
      const app = `both-${keep}`;
      await cutOver(app);
      await controller.stop();
      await widgets.new.patch(`${app}/web`, { spec: { replicas: 3, big: 1 } });
      await widgets.old.patch(`${app}/web`, { spec: { size: 5, image: 'undisputed' } });
      await controller.start();
      await widgets.blockedBy(app, { reason: 'Conflict', path: 'spec.replicas', expected: '5', actual: '3' });
      expect([await widgets.old.spec(`${app}/web`), await widgets.new.spec(`${app}/web`)]).toMatchObject([
        { size: 5, big: 1 },
        { replicas: 3, image: 'undisputed' },
      ]);
      expect(await cluster.cli(['resolve', 'forward', app, '--keep', keep])).toMatchObject({ code: 0 });
      expect(await widgets.new.spec(`${app}/web`)).toMatchObject({ replicas, image: 'undisputed' });
      await widgets.move(app, 'Mirrored');
      expect(await widgets.old.spec(`${app}/web`)).toEqual({ size: replicas, big: 1, image: 'undisputed' });
    },
  );

  test.each([
    ['refused', { size: 100_001 }],
    ['pruned', { legacy: 'x' }],
    ['unrouted', { image: 'unroutable' }],
  ])(
    'an edit that would be %s is a conflict that keeps the app from completing, and survives a rollback',
    async (app, spec) => {
      await cutOver(app);
      const target = await widgets.new.get(`${app}/web`);
      await widgets.old.patch(`${app}/web`, { spec });
      await widgets.blockedBy(app, { reason: 'Conflict' });
      await widgets.patch(app, { state: 'Completed' });
      await widgets.blockedBy(app, { reason: 'Conflict' });
      expect(await widgets.new.get(`${app}/web`)).toEqual(target);
      await widgets.patch(app, { state: 'Mirrored' });
      await widgets.until(app, { active: 'Source' });
      expect(await widgets.old.spec(`${app}/web`)).toMatchObject(spec);
    },
  );
});

describe('requests that carry no mark', () => {
  const scale = (side: typeof widgets.old, name: string, replicas: number) =>
    side.patch(name, { spec: { replicas } }, 'scale');

  test('/scale is refused on a standby copy and forwarded from an old manifest', async () => {
    await widgets.old.create('scaled/web', { size: 1 });
    await widgets.until('scaled', 'Verified');
    const options = { subresource: 'scale', dryRun: true, fieldManager: 'test' };
    await untilRefused(
      () =>
        cluster.client.patch(
          widgets.new.resource,
          widgets.new.nameOf('scaled/web'),
          { spec: { replicas: 2 } },
          options,
        ),
      'Scale the active side',
    );
    await widgets.move('scaled', 'CutOver');
    await eventually(() => scale(widgets.old, 'scaled/web', 4));
    await targetHolds('scaled', { replicas: 4 });
    await eventually(() => scale(widgets.new, 'scaled/web', 6));
  });

  test('a write that got past the fence is kept as a conflict', async () => {
    await widgets.old.create('slipped/web', { size: 1 });
    await widgets.until('slipped', 'Verified');
    // As the controller's own field manager, which the fence lets through.
    await cluster.client.patch(widgets.new.resource, widgets.new.nameOf('slipped/web'), {
      spec: { replicas: 9 },
    });
    await widgets.blockedBy('slipped', { reason: 'Conflict', actual: '9' });
    await widgets.move('slipped', 'Mirrored', { resolve: 'Source' });
    await targetHolds('slipped', { replicas: 1 });
  });

  test("a completed app's old names cannot be created again", async () => {
    await cutOver('ended');
    await widgets.move('ended', 'Completed');
    await untilRefused(
      () => cluster.client.create(widgets.old.resource, widgets.old.manifest('ended/web'), { dryRun: true }),
      'shadowshift convert',
    );
  });
});

describe('an operator that ignores every mark', () => {
  let operator: KubeClient;
  beforeAll(async () => {
    operator = await cluster.connect({ kubeconfig: cluster.plane.writeKubeconfig({ user: 'operator' }) });
  });

  /** One reconcile of an operator that knows nothing of shadowshift. Gives the steps that were refused. */
  async function reconcile(resource: Resource, widget: KubeObject, extra: string, dryRun = false) {
    const options = { fieldManager: 'operator', dryRun };
    const metadata = { namespace: widget.metadata.namespace, ownerReferences: [ownerOf(widget)] };
    const finalizers = [resource.apiVersion.endsWith('/v1') ? 'example.com/old' : 'example.com/new'];
    const steps = {
      finalizer: () => operator.patch(resource, widget.metadata, { metadata: { finalizers } }, options),
      status: () =>
        operator.patch(
          resource,
          widget.metadata,
          { status: { by: extra } },
          { ...options, subresource: 'status' },
        ),
      adopt: () => operator.patch(CONFIG_MAPS, { ...metadata, name: 'data' }, { metadata }, options),
      create: () =>
        operator.create(
          CONFIG_MAPS,
          { apiVersion: 'v1', kind: 'ConfigMap', metadata: { ...metadata, name: extra } },
          options,
        ),
      delete: () => operator.delete(CONFIG_MAPS, { ...metadata, name: 'data' }, { dryRun: true }),
    };
    const refused: string[] = [];
    for (const [name, step] of Object.entries(steps)) {
      await step().catch((error) => {
        expect(String(error)).toContain('shadowshift.dev');
        refused.push(name);
      });
    }
    return refused;
  }

  async function expectHeldOff(resource: Resource, widget: KubeObject) {
    await eventually(async () => expect(await reconcile(resource, widget, 'refused', true)).toHaveLength(5));
    expect(await reconcile(resource, widget, 'refused')).toEqual([
      'finalizer',
      'status',
      'adopt',
      'create',
      'delete',
    ]);
    const child = { name: 'data', namespace: widget.metadata.namespace };
    await expect(operator.delete(CONFIG_MAPS, child)).rejects.toThrow('other operator');
  }

  async function expectLetIn(resource: Resource, widget: KubeObject, extra: string) {
    await eventually(async () => expect(await reconcile(resource, widget, extra, true)).toEqual([]));
    expect(await reconcile(resource, widget, extra)).toEqual([]);
  }

  const [UNAWARE, LABEL] = [{ standby: 'Unaware', username: 'operator' }, { standby: 'Label' }];

  test('is held off the old side and the children by a cutover, and let back by a rollback', async () => {
    const source = await unaware.old.create('stubborn/web', { size: 1 });
    const child = await unaware.addChild(source, 'data');
    await unaware.migrate({ operators: { source: UNAWARE, target: LABEL } });
    await expectLetIn(unaware.old.resource, source, 'before');

    await unaware.move('stubborn', 'CutOver');
    await expectHeldOff(unaware.old.resource, source);
    expect(await unaware.ownersOf(child)).toEqual([(await unaware.new.get('stubborn/web'))?.metadata.uid]);
    expect((await unaware.old.get('stubborn/web'))?.metadata.finalizers).toEqual(['example.com/old']);

    await unaware.move('stubborn', 'Mirrored');
    await expectLetIn(unaware.old.resource, source, 'after');
  });

  test('is held off the new side and the children until a cutover, and again after a rollback', async () => {
    const source = await eager.old.create('eager/web', { size: 1 });
    const child = await eager.addChild(source, 'data');
    await eager.migrate({ operators: { source: LABEL, target: UNAWARE } });
    await eager.until('eager', 'Verified');
    const target = (await eager.new.get('eager/web'))!;
    await expectHeldOff(eager.new.resource, target);

    await eager.move('eager', 'CutOver');
    await expectLetIn(eager.new.resource, target, 'between');

    await eager.move('eager', 'Mirrored');
    await expectHeldOff(eager.new.resource, target);
    expect(await eager.ownersOf(child)).toEqual([source.metadata.uid]);
  });
});
