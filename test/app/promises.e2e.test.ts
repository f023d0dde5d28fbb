import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { APP_MIGRATIONS, appMigrationName } from '../../controller/api/app-migration.ts';
import type { KubeObject } from '../../controller/api/object.ts';
import type { JsonObject } from '../../controller/data/json.ts';
import { Informer } from '../../controller/kube/informer.ts';
import {
  ADMISSION_BINDINGS,
  CONFIG_MAPS,
  CRDS,
  EVENTS,
  NAMESPACES,
  SECRETS,
} from '../../controller/kube/resources.ts';
import { admit } from '../support/admission.ts';
import { useCluster } from '../support/cluster.ts';
import { useController } from '../support/controller.ts';
import { eventually, untilRefused } from '../support/wait.ts';
import { crd, isActive, ownerOf, WIDGET_ROUTE, Widgets } from '../support/widgets.ts';

const cluster = useCluster();
const widgets = new Widgets(cluster, 'promises');
const closed = new Widgets(cluster, 'closed');
const edited = new Widgets(cluster, 'edited');
const blind = new Widgets(cluster, 'blind');
const controller = useController(cluster, async () => {
  await cluster.apply([widgets, closed, edited, blind].flatMap(({ crds }) => crds));
  for (const side of [widgets.old, widgets.new])
    await cluster.proveGarbageCollector(side.manifest('default/x'));
});
beforeAll(async () => {
  await Promise.all([
    widgets.migrate(),
    closed.migrate({ handover: { drainSeconds: 1, timeoutSeconds: 60, oldManifests: 'Refuse' } }),
  ]);
});

describe('1. one active side', () => {
  test('the order of all stored versions never shows two', async () => {
    await closed.old.create('one/web', { size: 1 });
    await closed.until('one', 'Verified');
    const versions: KubeObject[] = [];
    for (const { resource } of [closed.old, closed.new]) {
      const informer = new Informer(cluster.client, resource, {
        namespace: 'one',
        onUpsert: (object) => versions.push(object),
        onDelete() {},
      });
      informer.start();
      onTestFinished(() => informer.stop());
      await informer.synced();
    }
    await closed.move('one', 'CutOver');
    await closed.move('one', 'Mirrored');
    const last = (await closed.new.get('one/web'))!.metadata.resourceVersion;
    await eventually(() => versions.some(({ metadata }) => metadata.resourceVersion === last));
    const latest = new Map<string, KubeObject>();
    const history = versions
      .sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion))
      .map((object) =>
        [...latest.set(object.apiVersion, object).values()]
          .filter(isActive)
          .map(({ apiVersion }) => apiVersion.slice(-2))
          .join(),
      );
    expect(history.filter((active, index) => active !== history[index - 1])).toEqual([
      'v1',
      '',
      'v2',
      '',
      'v1',
    ]);
  });

  test("the fence stops a person with the controller's own kubeconfig, and says what to do", async () => {
    await closed.old.create('fenced/web', { size: 1 });
    await closed.until('fenced', 'Verified');
    const refusal = async (...args: string[]) => (await cluster.kubectl(['-n', 'fenced', ...args])).stderr;
    const [old, copy] = ['widgets.closed.example.com/web', 'widgets.closed.example.com.shadow.dev/web'];
    expect(await refusal('label', copy, 'shadowshift.dev/standby-')).toContain(
      'shadowshift cutover closed fenced',
    );
    expect(await refusal('delete', copy)).toContain('Delete its source instead');
    await expect(closed.new.patch('fenced/web', { status: { up: true } }, 'status')).rejects.toThrow(
      'standby copy',
    );
    await closed.move('fenced', 'CutOver');
    await expect(closed.old.patch('fenced/web', { spec: { size: 9 } })).rejects.toThrow(
      'shadowshift rollback closed fenced',
    );
    expect(await refusal('delete', old)).toContain('shadowshift complete closed fenced');
    await expect(closed.new.patch('fenced/web', { metadata: { annotations: null } })).rejects.toThrow(
      'only shadowshift sets',
    );
    await closed.old.patch('fenced/web', { spec: { size: 1 } });
  });

  test('a deleted fence is put back', async () => {
    const name = { name: 'closed.marks.shadowshift.dev' };
    const before = await cluster.client.get(ADMISSION_BINDINGS, name);
    await cluster.client.delete(ADMISSION_BINDINGS, name);
    await eventually(async () =>
      expect([undefined, before?.metadata.uid]).not.toContain(
        (await cluster.client.get(ADMISSION_BINDINGS, name))?.metadata.uid,
      ),
    );
  });
});

test.each([
  ['Forward', widgets],
  ['Refuse', closed],
])(
  '2. writers that never pause lose no acknowledged write across cutover and rollback (%s)',
  async (_, app) => {
    await app.old.create('race/web', { size: 1, notes: {} });
    await app.until('race', 'Verified');
    const acknowledged: string[] = [];
    let isRacing = true;
    onTestFinished(() => void (isRacing = false));
    const writers = [app.old, app.new, app.old].map(async (side, writer) => {
      for (let count = 0; isRacing; count++) {
        const key = `w${writer}n${count}`;
        await side.patch('race/web', { spec: { notes: { [key]: true } } }).then(
          () => acknowledged.push(key),
          (error: Error) => (/shadowshift/.test(error.message) ? sleep(5) : Promise.reject(error)),
        );
      }
    });
    for (const [state, active] of [
      ['CutOver', 'Target'],
      ['Mirrored', 'Source'],
      ['CutOver', 'Target'],
      ['Mirrored', 'Source'],
    ] as const) {
      await app.patch('race', { state });
      await app.until('race', { active });
      const count = acknowledged.length;
      await eventually(() => acknowledged.length > count + 10);
    }
    isRacing = false;
    await Promise.all(writers);
    expect(acknowledged.some((key) => key.startsWith('w1'))).toBe(true);
    expect(Object.keys((await app.old.spec('race/web'))?.['notes'] as JsonObject).sort()).toEqual(
      acknowledged.sort(),
    );
  },
);

test('3. children of any kind, however busy, keep their UID and generation, and so do their Pods', async () => {
  const source = await widgets.old.create('kids/web', { size: 1 });
  const labels = { app: 'web' };
  const metadata = { name: 'web', namespace: 'kids', ownerReferences: [ownerOf(source)] };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'web', image: 'web' }] } };
  const children = await cluster.apply([
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata,
      spec: { selector: { matchLabels: labels }, template },
    },
    { apiVersion: 'v1', kind: 'Secret', metadata },
    { ...blind.new.manifest('kids/web'), metadata },
  ]);
  const pods = async () =>
    (
      await cluster.client.list(
        { apiVersion: 'v1', kind: 'Pod', plural: 'pods', namespaced: true },
        { namespace: 'kids' },
      )
    ).items.map((pod) => pod.metadata.uid);
  await eventually(async () => (await pods()).length === 1);
  const state = async () => [
    await pods(),
    ...(await Promise.all(children.map(cluster.get))).map((child) => [
      child?.metadata.uid,
      child?.metadata.generation,
    ]),
  ];
  const before = await state();
  await widgets.until('kids', { phase: 'Verified', children: 3 });
  let isBusy = true;
  onTestFinished(() => void (isBusy = false));
  const writer = (async () => {
    for (let count = 0; isBusy; count++)
      await cluster.client.patch(SECRETS, metadata, { stringData: { count: String(count) } });
  })();
  for (const next of ['CutOver', 'Mirrored', 'Completed'] as const) await widgets.move('kids', next);
  isBusy = false;
  await writer;
  await cluster.proveGarbageCollector({ apiVersion: 'v1', kind: 'Secret' });
  expect(await state()).toEqual(before);
  for (const child of children)
    expect(await widgets.ownersOf(child)).toEqual([(await widgets.new.get('kids/web'))?.metadata.uid]);
});

describe('4. no silent difference', () => {
  test('a pruned field, a default and a finalizer each block with the line to add, until it is added', async () => {
    await edited.old.create('silent/web', { size: 1, legacy: 'x' }, { finalizers: ['example.com/other'] });
    await edited.migrate({}, { acceptDefaults: [] });
    const { status } = await edited.until('silent', 'Blocked');
    expect(status?.findings?.map(({ reason, fix }) => [reason, fix])).toEqual([
      ['FinalizerUndeclared', expect.stringContaining('example.com/other')],
      ['FieldPruned', expect.stringContaining('- drop: spec.legacy')],
      ['FieldDefaulted', expect.stringContaining('acceptDefaults: - spec.mode')],
    ]);
    const refused = await cluster.cli(['cutover', 'edited', 'silent']);
    expect(refused).toMatchObject({ code: 1, stdout: expect.stringContaining('example.com/other') });
    await edited.migrate(
      { rename: { finalizers: { 'example.com/other': '' } } },
      { transform: [...WIDGET_ROUTE.transform, { drop: 'spec.legacy' }] },
    );
    expect((await edited.until('silent', 'Verified')).spec.state).toBe('Mirrored');
    await eventually(async () => {
      const { items } = await cluster.client.list(EVENTS, { namespace: 'silent' });
      expect(items.map((event) => event['reason'])).toEqual(expect.arrayContaining(['Blocked', 'Unblocked']));
    });
  });

  test('new rules re-verify a mirrored app, and never write to an active target', async () => {
    await edited.migrate();
    for (const app of ['active', 'waiting']) await edited.old.create(`${app}/web`, { size: 1 });
    await edited.move('active', 'CutOver');
    const before = await edited.new.get('active/web');
    await edited.migrate(
      {},
      { transform: [...WIDGET_ROUTE.transform, { set: { path: 'spec.tier', value: 'gold' } }] },
    );
    await edited.blockedBy('active', { reason: 'RulesChanged' });
    expect(await edited.new.spec('waiting/web')).toMatchObject({ tier: 'gold' });
    expect(await edited.new.get('active/web')).toEqual(before);
    await edited.new.patch('active/web', { spec: { replicas: 4 } });
    await edited.move('active', 'Mirrored');
    expect(await edited.old.spec('active/web')).toEqual({ size: 4 });
    expect(await edited.new.spec('active/web')).toMatchObject({ replicas: 4, tier: 'gold' });
  });
});

test('5. a rollback needs no operator, and loses an edit only when told to', async () => {
  await widgets.old.create('back/web', { size: 1 });
  await widgets.move('back', 'CutOver');
  await widgets.new.patch('back/web', { status: { observedGeneration: 0 } }, 'status');
  await widgets.new.patch('back/web', { spec: { replicas: 3, tier: 'gold', mode: 'manual' } });
  await widgets.new.create('back/new-only', { replicas: 1 });
  await eventually(async () =>
    expect(await widgets.condition('back', 'Reversible')).toMatchObject({
      status: 'False',
      message: expect.stringMatching(/spec.mode.*spec.tier/),
    }),
  );
  expect(await cluster.cli(['rollback', 'promises', 'back'])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('--discard-edits'),
  });
  await widgets.until('back', 'CutOver');
  expect(await cluster.cli(['rollback', 'promises', 'back', '--discard-edits'])).toMatchObject({ code: 0 });
  expect(await widgets.old.spec('back/web')).toEqual({ size: 3 });
  expect(isActive(await widgets.new.get('back/new-only'))).toBe(false);
  expect(isActive(await widgets.old.get('back/new-only'))).toBe(true);
  await eventually(async () => expect((await widgets.get('back'))?.spec.resolve).toBeUndefined());
});

describe("6. one app's trouble stays with that app, and ends with its cause", () => {
  test('a name that is taken, a full quota, a denying and a mutating webhook', async () => {
    let isBroken = true;
    const squatter = await widgets.new.create('taken/web', { replicas: 7 });
    await admit(cluster, widgets.new.resource, 'denied', () => (isBroken ? 'not today' : undefined));
    await admit(cluster, widgets.new.resource, 'mutated', () =>
      isBroken ? [{ op: 'add', path: '/spec/replicas', value: 99 }] : undefined,
    );
    const hard = { 'count/widgets.promises.example.com.shadow.dev': '0' };
    const [quota] = await cluster.apply({
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'full', namespace: await cluster.createNamespace('quota') },
      spec: { hard },
    });
    const quotas = { apiVersion: 'v1', kind: 'ResourceQuota', plural: 'resourcequotas', namespaced: true };
    await cluster.client.patch(
      quotas,
      quota!.metadata,
      { status: { hard, used: hard } },
      { subresource: 'status' },
    );
    await untilRefused(
      () => cluster.client.create(widgets.new.resource, widgets.new.manifest('quota/x'), { dryRun: true }),
      'exceeded quota',
    );
    const troubled = ['taken', 'denied', 'mutated', 'quota'];
    for (const app of [...troubled, 'fine']) await widgets.old.create(`${app}/web`, { size: 1 });

    await widgets.blockedBy('taken', { reason: 'NameTaken' });
    await widgets.blockedBy('denied', { reason: 'Rejected', message: expect.stringContaining('not today') });
    await widgets.blockedBy('mutated', {
      reason: 'FieldChanged',
      path: 'spec.replicas',
      expected: '1',
      actual: '99',
    });
    await widgets.blockedBy('quota', {
      reason: 'Rejected',
      message: expect.stringContaining('exceeded quota'),
    });
    await widgets.move('fine', 'CutOver');
    expect(await widgets.new.get('taken/web')).toEqual(squatter);

    isBroken = false;
    await widgets.new.delete('taken/web');
    await cluster.client.delete(quotas, { name: 'full', namespace: 'quota' });
    for (const app of troubled) await widgets.until(app, 'Verified');
  });

  test('a namespace is deleted with a mirrored or a cut-over app in it', async () => {
    for (const app of ['doomed', 'doomed-later']) await widgets.old.create(`${app}/web`, { size: 1 });
    await widgets.until('doomed', 'Verified');
    await widgets.move('doomed-later', 'CutOver');
    for (const name of ['doomed', 'doomed-later']) await cluster.client.delete(NAMESPACES, { name });
    for (const name of ['doomed', 'doomed-later'])
      await eventually(async () => (await cluster.client.get(NAMESPACES, { name })) === undefined);
  });

  test('a handover that cannot commit in time is aborted, and the source is open again', async () => {
    await edited.migrate({ handover: { drainSeconds: 0, timeoutSeconds: 1 } });
    const source = await edited.old.create('slow/web', { size: 1 }, { finalizers: ['example.com/old'] });
    await edited.until('slow', 'Verified');
    await admit(cluster, edited.new.resource, 'slow', ({ dryRun }) =>
      dryRun ? undefined : sleep(1200, undefined),
    );
    expect(await cluster.cli(['cutover', 'edited', 'slow'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('did not commit within 1 s'),
    });
    await edited.until('slow', { phase: 'Verified', active: 'Source' });
    expect((await edited.old.get('slow/web'))?.metadata).toMatchObject({
      finalizers: source.metadata.finalizers,
    });
    expect((await edited.old.get('slow/web'))?.metadata.annotations).toBeUndefined();
    expect((await edited.new.get('slow/web'))?.metadata.finalizers).toBeUndefined();
  });

  test('a child that may not be re-parented blocks before anything is closed', async () => {
    const source = await widgets.old.create('stuck/web', { size: 1 });
    await widgets.addChild(source, 'locked');
    await widgets.until('stuck', { phase: 'Verified', children: 1 });
    await admit(cluster, CONFIG_MAPS, 'stuck', () => 'locked');
    await widgets.patch('stuck', { state: 'CutOver' });
    await widgets.blockedBy('stuck', { object: 'ConfigMap stuck/locked', reason: 'Rejected' });
    expect(await widgets.old.get('stuck/web')).toEqual(source);
    await widgets.patch('stuck', { state: 'Mirrored' });
  });
});

describe('7. nothing is destroyed by accident', () => {
  test('a deleted AppMigration comes back held, and causes no rollback', async () => {
    await widgets.old.create('lost/web', { size: 1 });
    const { metadata } = await widgets.move('lost', 'CutOver');
    const target = await widgets.new.get('lost/web');
    await controller.stop();
    await cluster.client.delete(APP_MIGRATIONS, metadata);
    await controller.start();
    expect((await widgets.until('lost', 'CutOver')).spec).toMatchObject({ state: 'CutOver', hold: true });
    expect(await widgets.new.get('lost/web')).toEqual(target);
  });

  test('an AppMigration made up in another namespace moves nothing', async () => {
    await widgets.old.create('victim/web', { size: 1 });
    await widgets.until('victim', 'Verified');
    const metadata = { name: appMigrationName('promises', 'victim'), namespace: 'default' };
    await cluster.apply({
      apiVersion: APP_MIGRATIONS.apiVersion,
      kind: APP_MIGRATIONS.kind,
      metadata,
      spec: { migration: 'promises', app: 'victim', state: 'CutOver' },
    });
    await widgets.old.patch('victim/web', { spec: { size: 2 } });
    await eventually(async () => expect(await widgets.new.spec('victim/web')).toMatchObject({ replicas: 2 }));
    expect(isActive(await widgets.old.get('victim/web'))).toBe(true);
  });

  test('a deleted target leaves its source, for the user to roll back to or to delete', async () => {
    for (const app of ['revived', 'dropped']) {
      await widgets.old.create(`${app}/web`, { size: 1 });
      await widgets.move(app, 'CutOver');
      await widgets.new.delete(`${app}/web`);
      await widgets.blockedBy(app, { reason: 'TargetDeleted' });
    }
    expect((await cluster.cli(['complete', 'promises', 'revived', '--yes'])).code).toBe(1);
    await widgets.move('revived', 'Mirrored');
    expect(isActive(await widgets.old.get('revived/web'))).toBe(true);
    await widgets.old.delete('dropped/web');
    await eventually(async () => (await widgets.get('dropped')) === undefined);
  });

  test('the CRDs of both sides cannot be deleted', async () => {
    for (const name of ['widgets.promises.example.com', 'widgets.promises.example.com.shadow.dev']) {
      await expect(cluster.client.delete(CRDS, { name }, { dryRun: true })).rejects.toThrow(
        'shadowshift retire promises',
      );
    }
  });
});

test('8. a kind that cannot be listed is unknown, and holds back a cutover and a completion', async () => {
  const gadgets = {
    apiVersion: 'gadgets.example.com/v1',
    kind: 'Gadget',
    plural: 'gadgets',
    namespaced: true,
  };
  const definition = crd(gadgets, {});
  await cluster.apply(definition);
  const source = await blind.old.create('blind/web', { size: 1 });
  await blind.old.create('blind-later/web', { size: 1 });
  const [child] = await cluster.apply({
    apiVersion: gadgets.apiVersion,
    kind: gadgets.kind,
    metadata: { name: 'g', namespace: 'blind', ownerReferences: [ownerOf(source)] },
  });
  await cluster.apply({
    apiVersion: gadgets.apiVersion,
    kind: gadgets.kind,
    metadata: { name: 'g', namespace: 'blind-later' },
  });
  await blind.migrate();
  await blind.move('blind-later', 'CutOver');

  // Its objects are stored as v1 and served only as v2, through a webhook that is down.
  const [v1] = definition.spec.versions;
  const down = { conversionReviewVersions: ['v1'], clientConfig: { url: 'https://127.0.0.1:1' } };
  const versions = [
    { ...v1, served: false },
    { ...v1, name: 'v2', storage: false },
  ];
  await cluster.apply({
    ...definition,
    spec: { ...definition.spec, versions, conversion: { strategy: 'Webhook', webhook: down } },
  });
  await blind.migrationIs('Stalled', {
    status: 'True',
    message: expect.stringContaining('gadgets.gadgets.example.com'),
  });
  await blind.patch('blind', { state: 'CutOver' });
  await blind.patch('blind-later', { state: 'Completed' });
  for (const app of ['blind', 'blind-later']) await blind.blockedBy(app, { reason: 'Unknown' });
  expect(await blind.old.get('blind/web')).toEqual(source);
  expect(await blind.old.get('blind-later/web')).toBeDefined();

  await cluster.apply(definition);
  await blind.until('blind', 'CutOver');
  await blind.until('blind-later', 'Completed');
  expect(await blind.ownersOf(child!)).toEqual([(await blind.new.get('blind/web'))?.metadata.uid]);
});
