import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { APP_MIGRATIONS, MIGRATION_LABEL } from '../../controller/api/app-migration.ts';
import { CRDS } from '../../controller/kube/resources.ts';
import { admit } from '../support/admission.ts';
import { useCluster } from '../support/cluster.ts';
import { useController } from '../support/controller.ts';
import { addDeadApi } from '../support/dead-api.ts';
import { eventually, untilRefused } from '../support/wait.ts';
import { crd, isActive, ownerOf, Widgets } from '../support/widgets.ts';

const cluster = useCluster();
const widgets = new Widgets(cluster, 'widgets');
const refusing = new Widgets(cluster, 'refusing');
const pruning = new Widgets(cluster, 'pruning');
const labelled = new Widgets(cluster, 'labelled');
const hooked = new Widgets(cluster, 'hooked');
const all = [widgets, refusing, pruning, labelled, hooked];
const controller = useController(cluster, () => cluster.apply(all.flatMap(({ crds }) => crds)));
beforeAll(async () => {
  await Promise.all([
    widgets.migrate(),
    refusing.migrate({ handover: { drainSeconds: 2, oldManifests: 'Refuse' } }),
    pruning.migrate(),
    labelled.migrate({ apps: { groupBy: 'Label', label: 'app' } }),
    hooked.migrate(),
  ]);
});

const STATE = 'shadowshift.dev/state';

/** Takes a field out of one side's schema, or puts it back. */
function setField(side: 'old' | 'new', field: string, schema: object | undefined) {
  const path = `/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/${field}`;
  const name = `widgets.${pruning[side].resource.apiVersion.split('/')[0]}`;
  return cluster.client.patch(CRDS, { name }, [
    schema ? { op: 'add', path, value: schema } : { op: 'remove', path },
  ]);
}

test('an edit that is undone after an aborted rollback stays undone', async () => {
  await refusing.old.create('undone/web', { size: 1 });
  await refusing.move('undone', 'CutOver');
  let isEdited = false;
  await admit(cluster, refusing.old.resource, 'undone', async ({ object, oldObject, dryRun }) => {
    const isRestore = !dryRun && object.spec?.['size'] === 5 && oldObject?.spec?.['size'] === 1;
    if (isRestore) await refusing.patch('undone', { state: 'CutOver' });
  });
  // An edit during the drain is left for the rollback itself to carry.
  await admit(cluster, refusing.new.resource, 'undone', async ({ object, oldObject, dryRun }) => {
    const isClosing = !dryRun && object.metadata.annotations?.[STATE] === 'outgoing';
    if (isClosing && oldObject?.spec?.['replicas'] === 1 && !isEdited) {
      isEdited = true;
      await refusing.new.patch('undone/web', { spec: { replicas: 5 } });
    }
  });
  await refusing.patch('undone', { state: 'Mirrored', hold: true });
  await refusing.until('undone', {
    phase: 'CutOver',
    lastHandover: { direction: 'Rollback', result: 'Aborted' },
  });
  expect(await refusing.old.spec('undone/web')).toEqual({ size: 5 });

  await refusing.new.patch('undone/web', { spec: { replicas: 1 } });
  await refusing.move('undone', 'Mirrored');
  expect(await refusing.old.spec('undone/web')).toEqual({ size: 1 });
});

test('a source that is created during the drain waits for its operator, and gets a drain of its own', async () => {
  await refusing.old.create('drain/web', { size: 1 });
  await refusing.until('drain', 'Verified');
  const states: string[] = [];
  await admit(cluster, refusing.old.resource, 'drain', async ({ object, dryRun }) => {
    const state = object.metadata.annotations?.[STATE];
    if (dryRun || state === undefined) return;
    if (object.metadata.name === 'late') states.push(state);
    if (object.metadata.name !== 'web' || state !== 'draining' || (await refusing.old.get('drain/late')))
      return;
    await refusing.old.create('drain/late', { size: 2 });
    await refusing.old.patch('drain/late', { status: { observedGeneration: 0 } }, 'status');
  });
  await refusing.patch('drain', { state: 'CutOver' });
  await eventually(async () =>
    expect(await refusing.condition('drain', 'Ready')).toMatchObject({ reason: 'SourceNotSettled' }),
  );
  expect([isActive(await refusing.new.get('drain/web')), states]).toEqual([true, []]);

  await refusing.old.patch('drain/late', { status: { observedGeneration: 1 } }, 'status');
  await eventually(() => expect(states).toEqual(['draining', 'outgoing', 'standby']));
});

describe('a schema that drops a field', () => {
  test('on the new API blocks mirrored apps, and takes nothing from an original', async () => {
    for (const app of ['mirrored', 'back', 'staying'])
      await pruning.old.create(`${app}/web`, { size: 1, image: 'web:1' });
    await Promise.all([
      pruning.move('back', 'CutOver'),
      pruning.move('staying', 'CutOver'),
      pruning.until('mirrored', 'Verified'),
    ]);
    await pruning.new.patch('back/web', { spec: { replicas: 2 } });
    await setField('new', 'image', undefined);
    await pruning.patch('back', { state: 'Mirrored' });
    await pruning.until('back', { active: 'Source' });
    expect(await pruning.old.spec('back/web')).toEqual({ size: 2, image: 'web:1' });
    for (const app of ['mirrored', 'staying'])
      await pruning.blockedBy(app, { reason: 'FieldPruned', path: 'spec.image' });

    // This write drops the field from storage too.
    await pruning.new.patch('staying/web', { spec: { replicas: 3 } });
    await setField('new', 'image', { type: 'string' });
    await pruning.until('staying', 'CutOver');
    expect(await pruning.new.spec('staying/web')).toMatchObject({ replicas: 3, image: 'web:1' });
  });

  test('on the old API takes nothing from an active target', async () => {
    await pruning.old.create('ahead/web', { size: 1, big: 7 });
    await pruning.move('ahead', 'CutOver');
    await setField('old', 'big', undefined);
    await pruning.old.patch('ahead/web', { spec: { size: 2 } });
    await pruning.until('ahead', { irreversible: [{ path: 'spec.big' }] });
    expect(await pruning.new.spec('ahead/web')).toMatchObject({ replicas: 2, big: 7 });
  });
});

test("the new operator's webhook is warned of, named when it is down, and passed with the exemption", async () => {
  await hooked.old.create('hook/web', { size: 1 });
  await hooked.move('hook', 'CutOver');
  const [group] = hooked.new.resource.apiVersion.split('/');
  const configure = (matchConditions?: object[]) =>
    cluster.apply({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'new-operator' },
      webhooks: [
        {
          name: 'widgets.new.example.com',
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          clientConfig: { service: { namespace: 'default', name: 'absent' } },
          rules: [{ apiGroups: [group], apiVersions: ['*'], resources: ['widgets'], operations: ['UPDATE'] }],
          matchConditions,
        },
      ],
    });
  await configure();
  const { message } = await eventually(async () => {
    const condition = await hooked.condition('hook', 'Reversible');
    expect(condition).toMatchObject({ status: 'True', reason: 'NeedsWebhook' });
    return condition!;
  });
  expect(
    (await cluster.cli(['plan', '-f', '-'], { input: JSON.stringify(hooked.manifest()) })).stdout,
  ).toContain(message);
  await untilRefused(() => hooked.new.patch('hook/web', { spec: { replicas: 1 } }), 'failed calling webhook');

  const failed = await cluster.cli(['rollback', 'hooked', 'hook']);
  expect(failed).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/validatingwebhookconfiguration\/new-operator.*matchConditions/s),
  });
  expect((await hooked.new.get('hook/web'))?.metadata.annotations?.[STATE]).toBe('active');

  const [, name, expression] = /\{name: (\S+), expression: '(.*)'\}/.exec(message)!;
  await configure([{ name, expression }]);
  await hooked.move('hook', 'Mirrored');
  expect(await hooked.condition('hook', 'Reversible')).toMatchObject({ reason: 'SourceActive' });
});

describe.concurrent('an object that appears on the new API', () => {
  test('gets a source in a rollback, with its owner, finalizer, status and children', async () => {
    const source = await widgets.old.create('made/web', { size: 1 });
    await widgets.move('made', 'CutOver');
    const ownerReferences = [ownerOf((await widgets.new.get('made/web'))!)];
    const made = await widgets.new.create(
      'made/cache',
      { replicas: 3 },
      { ownerReferences, finalizers: ['example.com/new'] },
    );
    await widgets.new.patch('made/cache', { status: { ready: true } }, 'status');
    const child = await widgets.addChild(made, 'cache');
    await widgets.move('made', 'Mirrored');

    const given = await widgets.old.get('made/cache');
    expect(given).toMatchObject({
      metadata: { ownerReferences: [{ uid: source.metadata.uid }], finalizers: ['example.com/old'] },
      spec: { size: 3 },
      status: { ready: true },
    });
    expect([given, await widgets.new.get('made/cache')].map(isActive)).toEqual([true, false]);
    expect(await widgets.ownersOf(child)).toEqual([given?.metadata.uid]);
  });

  test('is paused and named where the old API cannot hold it, and runs again after the next cutover', async () => {
    await widgets.old.create('paused/web', { size: 1 });
    await widgets.move('paused', 'CutOver');
    const ownerReferences = [ownerOf((await widgets.new.get('paused/web'))!)];
    const made = await widgets.new.create(
      'paused/gold',
      { tier: 'gold' },
      { ownerReferences, finalizers: ['example.com/new'] },
    );
    const key = 'Widget.widgets.example.com.shadow.dev paused/gold';
    await eventually(async () =>
      expect((await widgets.condition('paused', 'Reversible'))?.message).toContain(key),
    );
    expect(await cluster.cli(['rollback', 'widgets', 'paused'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(key),
    });
    await widgets.until('paused', { phase: 'Verified', paused: [key] });
    expect(
      [await widgets.old.get('paused/gold'), await widgets.new.get('paused/gold')].map(isActive),
    ).toEqual([false, false]);

    await widgets.move('paused', 'CutOver');
    const again = await widgets.new.get('paused/gold');
    expect(again).toMatchObject({
      metadata: { uid: made.metadata.uid, finalizers: ['example.com/new'] },
      spec: { tier: 'gold' },
    });
    expect(isActive(again)).toBe(true);
  });

  test('is left alone if it was there before the cutover', async () => {
    await widgets.new.create('before/own', { replicas: 1 });
    await widgets.old.create('before/web', { size: 1 });
    const created = Date.parse((await widgets.new.get('before/own'))!.metadata.creationTimestamp!);
    await eventually(() => Date.now() > created + 1000);
    await widgets.move('before', 'CutOver');
    await widgets.move('before', 'Mirrored');
    expect((await widgets.new.get('before/own'))?.metadata.annotations).toBeUndefined();
  });
});

test('an operator may reset the annotations of a target that it owns, and edits still go both ways', async () => {
  const owner = await widgets.old.create('reset/web', { size: 1 });
  await widgets.old.create('reset/db', { size: 1 }, { ownerReferences: [ownerOf(owner)] });
  await widgets.move('reset', 'CutOver');
  const reset = (name: string, spec = {}) =>
    widgets.new.patch(name, { metadata: { annotations: null }, spec });
  await expect(reset('reset/web')).rejects.toThrow('only shadowshift sets or removes its marks');
  const bare = await reset('reset/db', { replicas: 2 });

  // A later edit has been carried, so the reset has been seen.
  await widgets.old.patch('reset/web', { spec: { size: 9 } });
  await eventually(async () => expect(await widgets.new.spec('reset/web')).toMatchObject({ replicas: 9 }));
  await widgets.until('reset', 'CutOver');
  expect(await widgets.new.get('reset/db')).toEqual(bare);

  await widgets.old.patch('reset/db', { spec: { image: 'db:2' } });
  await eventually(async () =>
    expect(await widgets.new.spec('reset/db')).toMatchObject({ replicas: 2, image: 'db:2' }),
  );
  await reset('reset/db');
  await widgets.move('reset', 'Mirrored');
  expect(await widgets.old.spec('reset/db')).toEqual({ size: 2, image: 'db:2' });
  expect(isActive(await widgets.new.get('reset/db'))).toBe(false);
});

test('an object that is relabelled into a completed app stays on the old API until it is completed itself', async () => {
  for (const name of ['done', 'other'])
    await labelled.old.create(`shop/${name}`, { size: 1 }, { labels: { app: name } });
  await labelled.move('shop/done', 'Completed');
  await labelled.old.patch('shop/other', { metadata: { labels: { app: 'done' } } });
  await labelled.blockedBy('shop/done', {
    reason: 'NotCovered',
    object: 'Widget.labelled.example.com shop/other',
  });
  expect(isActive(await labelled.old.get('shop/other'))).toBe(true);

  await labelled.until('shop/done', { findingCount: 1 });
  expect(await cluster.cli(['complete', 'labelled', 'shop/done', '--yes'])).toMatchObject({ code: 0 });
  expect([await labelled.old.get('shop/other'), isActive(await labelled.new.get('shop/other'))]).toEqual([
    undefined,
    true,
  ]);
});

test('forwarded fields are handed back although the operator writes status at that moment', async () => {
  await cluster.createNamespace('race');
  await cluster.apply(widgets.old.manifest('race/web', { size: 1 }));
  await widgets.move('race', 'CutOver');
  let raced = false;
  await admit(cluster, widgets.new.resource, 'race', async ({ object, oldObject }) => {
    if (raced || oldObject?.spec?.['replicas'] !== 2 || object.spec?.['replicas'] !== 2) return;
    raced = true;
    await widgets.new.patch('race/web', { status: { seen: 2 } }, 'status');
  });
  await cluster.apply(widgets.old.manifest('race/web', { size: 2 }));
  await widgets.until('race', { lastForwardedAt: expect.any(String) });
  const applied = await cluster.kubectl(
    ['apply', '--server-side', '--field-manager=test', '-f', '-'],
    JSON.stringify(widgets.new.manifest('race/web', { replicas: 3 })),
  );
  expect([raced, applied.stderr]).toEqual([true, '']);
});

test('the label by which the fence finds an AppMigration is put back', async () => {
  await widgets.old.create('label/web', { size: 1 });
  const { metadata } = await widgets.until('label', 'Verified');
  await cluster.client.patch(APP_MIGRATIONS, metadata, { metadata: { labels: null } });
  await eventually(async () =>
    expect((await widgets.get('label'))?.metadata.labels).toEqual({ [MIGRATION_LABEL]: 'widgets' }),
  );
});

test('a deletecollection of CRDs is refused', async () => {
  const path =
    '/apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All&fieldSelector=metadata.name%3Dwidgets.widgets.example.com';
  expect((await cluster.kubectl(['delete', '--raw', path])).stderr).toContain(
    'Migration widgets uses this CRD',
  );
});

/** An unrelated kind with a stored object that only a dead webhook could convert. */
async function addDeadConversion() {
  const resource = {
    apiVersion: 'unrelated.example.com/v1',
    kind: 'Gadget',
    plural: 'gadgets',
    namespaced: true,
  };
  const definition = crd(resource, {});
  await cluster.apply(definition);
  await cluster.apply({
    apiVersion: resource.apiVersion,
    kind: resource.kind,
    metadata: { name: 'old', namespace: 'conversion-end' },
  });
  const [v1] = definition.spec.versions;
  const webhook = {
    conversionReviewVersions: ['v1'],
    clientConfig: { service: { namespace: 'default', name: 'absent' } },
  };
  const spec = {
    versions: [
      { ...v1, storage: false },
      { ...v1, name: 'v2' },
    ],
    conversion: { strategy: 'Webhook', webhook },
  };
  await cluster.client.patch(CRDS, definition.metadata, { spec });
  onTestFinished(async () => {
    await cluster.client.patch(CRDS, definition.metadata, {
      spec: { conversion: { strategy: 'None', webhook: null } },
    });
    await widgets.migrationIs('Ready');
  });
  const inV2 = `/apis/unrelated.example.com/v2/namespaces/conversion-end/gadgets/old`;
  await eventually(async () =>
    expect((await cluster.kubectl(['get', '--raw', inV2])).stderr).toMatch(/conversion webhook|storage is/),
  );
}

test.for([
  ['conversion', addDeadConversion],
  ['api', () => addDeadApi(cluster)],
] as const)('a rollback goes ahead beside a dead %s, where nothing is deleted', async ([app, kill]) => {
  const source = await widgets.old.create(`${app}/web`, { size: 1 });
  const child = await widgets.addChild(source, 'data');
  await widgets.old.create(`${app}-end/web`, { size: 1 });
  await Promise.all([widgets.move(app, 'CutOver'), widgets.move(`${app}-end`, 'CutOver')]);
  await controller.stop();
  await kill();
  await controller.start();
  await widgets.migrationIs('Stalled', { reason: 'ChildrenUnknown' });
  await widgets.patch(`${app}-end`, { state: 'Completed' });

  expect(await cluster.cli(['rollback', 'widgets', app])).toMatchObject({ code: 0 });
  expect(await widgets.ownersOf(child)).toEqual([source.metadata.uid]);
  const late = await widgets.addChild((await widgets.new.get(`${app}/web`))!, 'late');
  await eventually(async () => expect(await widgets.ownersOf(late)).toEqual([source.metadata.uid]));
  await widgets.blockedBy(`${app}-end`, { reason: 'Unknown' });
  expect(await widgets.old.get(`${app}-end/web`)).toBeDefined();
});
