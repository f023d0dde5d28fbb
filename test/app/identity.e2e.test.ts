import { readFileSync } from 'node:fs';
import { Agent } from 'undici';
import { expect, test } from 'vitest';
import { IDENTITY_ANNOTATION } from '../../controller/api/identity.ts';
import { readMark } from '../../controller/api/marks.ts';
import type { KubeObject } from '../../controller/api/object.ts';
import { CONFIG_MAPS, STATEFUL_SETS } from '../../controller/kube/resources.ts';
import { admit } from '../support/admission.ts';
import { useCluster } from '../support/cluster.ts';
import { useController } from '../support/controller.ts';
import { HomingWidgets } from '../support/homecoming.ts';
import { startProxy } from '../support/proxy.ts';
import { eventually } from '../support/wait.ts';
import { ownerOf, Side, Widgets } from '../support/widgets.ts';

const cluster = useCluster();
const [kept, off, plain] = ['kept', 'off', 'plain'].map(
  (name) => new Widgets(cluster, name, { scale: true }),
);
const homing = new HomingWidgets(cluster, 'homing', 'SameVersion');
const [OLD, NEW, CASCADE] = ['old', 'new', 'cascade'].map((name) => `example.com/${name}`);
const KEEP = {
  rename: { finalizers: { [OLD]: NEW, '*': '*' } },
  keepOriginals: true,
  operators: { source: { standby: 'Label' }, target: { standby: 'Proxy', inactive: 'Hide' } },
};
const controller = useController(cluster, async () => {
  await cluster.apply([kept, off, plain, homing].flatMap(({ crds }) => crds));
  await cluster.proveGarbageCollector(kept.old.manifest('default/control'));
});

/** The Migration, and the new operator's view of the cluster. */
async function behindProxy(widgets: Widgets) {
  await widgets.migrate(KEEP);
  const proxy = await startProxy(cluster, widgets.manifest(KEEP), 'target');
  const resource = {
    ...widgets.new.resource,
    apiVersion: widgets.new.resource.apiVersion.replace('.shadow.dev', ''),
  };
  await proxy.watch(resource);
  const asOperator = { client: proxy.client } as typeof cluster;
  const addChild = (owner: KubeObject, name: string) =>
    proxy.client.create(CONFIG_MAPS, {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name, namespace: owner.metadata.namespace, ownerReferences: [ownerOf(owner)] },
    });
  return { proxy, seen: new Side(asOperator, resource), addChild };
}
let started: ReturnType<typeof behindProxy> | undefined;
const operatorOfKept = () => (started ??= behindProxy(kept));

/** It passes its owner on to its volumes. */
function statefulSet(owner: KubeObject, name: string): KubeObject {
  const ownerReferences = [ownerOf(owner)];
  const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  return {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: { name, namespace: owner.metadata.namespace, ownerReferences },
    spec: {
      selector: { matchLabels: { name } },
      template: { metadata: { labels: { name } }, spec: { containers: [{ name: 'db', image: 'db' }] } },
      volumeClaimTemplates: [{ metadata: { name: 'data', ownerReferences }, spec: claim }],
    },
  };
}

async function inProtobuf(path: string, object: KubeObject) {
  const { server, caFile } = cluster.plane;
  const reply = await new Agent({ connect: { ca: readFileSync(caFile) } }).request({
    origin: server,
    method: 'POST',
    path: `${path}?dryRun=All`,
    headers: {
      authorization: `Bearer ${cluster.plane.tokenOf()}`,
      accept: 'application/vnd.kubernetes.protobuf',
      'content-type': 'application/json',
    },
    body: JSON.stringify(object),
  });
  return Buffer.from(await reply.body.arrayBuffer());
}

test('the new operator sees the original, and no handover writes to a child', async () => {
  await kept.old.create('shop/web', { size: 1 });
  for (const size of [2, 3, 4]) await kept.old.patch('shop/web', { spec: { size } });
  const original = await kept.old.patch('shop/web', { status: { observedGeneration: 4 } }, 'status');
  const { uid, creationTimestamp } = original.metadata;
  const child = await kept.addChild(original, `child-${uid}`);
  await cluster.apply(statefulSet(original, 'old'));
  const { proxy, seen, addChild } = await operatorOfKept();
  await kept.until('shop', 'Verified');
  await expect(proxy.client.patch(CONFIG_MAPS, child.metadata, { data: { a: 'b' } })).rejects.toMatchObject({
    code: 403,
  });

  await kept.move('shop', 'CutOver');
  const web = (await seen.get('shop/web'))!;
  expect(web.metadata).toMatchObject({ uid, creationTimestamp, generation: 4 });
  expect(web.metadata.annotations).toBeUndefined();
  expect(web['status']).toEqual({ observedGeneration: 4 });
  expect(await proxy.client.get(CONFIG_MAPS, child.metadata)).toEqual(child);
  await expect(addChild(web, `child-${web.metadata.uid}`)).rejects.toMatchObject({ code: 409 });
  const updated = await proxy.client.update(seen.resource, { ...web, spec: { replicas: 5 } });
  expect(updated.metadata).toMatchObject({ uid, generation: 5 });
  await seen.patch('shop/web', [
    { op: 'test', path: '/metadata/uid', value: uid },
    { op: 'test', path: '/metadata/generation', value: 5 },
    { op: 'add', path: '/spec/image', value: 'next' },
  ]);

  // The operator's unchanged StatefulSet is accepted, and a new one's volume names an owner that exists.
  await proxy.client.apply(STATEFUL_SETS, statefulSet(web, 'old'), { fieldManager: 'test' });
  const path = '/apis/apps/v1/namespaces/shop/statefulsets';
  const created = await proxy.http('POST', path, await inProtobuf(path, statefulSet(web, 'new')), {
    'content-type': 'application/vnd.kubernetes.protobuf',
  });
  expect(created.code, created.text).toBe(201);
  const claim = {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name: 'data-new-0', namespace: 'shop' },
  };
  await eventually(async () =>
    expect((await cluster.get(claim))?.metadata.ownerReferences).toEqual([ownerOf(original)]),
  );
  const late = await addChild(web, 'late');
  expect((await cluster.get(late))?.metadata.ownerReferences).toEqual([ownerOf(original)]);

  await kept.move('shop', 'Mirrored');
  expect(await kept.old.spec('shop/web')).toMatchObject({ size: 5, image: 'next' });
  expect((await kept.old.get('shop/web'))?.metadata.annotations).toBeUndefined();
  await kept.old.patch('shop/web', { status: { observedGeneration: null } }, 'status');
  await kept.move('shop', 'CutOver');
  expect((await seen.get('shop/web'))?.metadata.generation).toBeGreaterThanOrEqual(6);
  for (const each of [child, late])
    expect((await cluster.get(each))?.metadata.resourceVersion).toBe(each.metadata.resourceVersion);
});

const areGone = (...objects: KubeObject[]) =>
  eventually(async () =>
    expect(await Promise.all(objects.map(cluster.get))).toEqual(objects.map(() => undefined)),
  );

/** Plays the operator's part in the delete of an original. The child must outlast its clean-up. */
async function finalize(seen: Side, name: string, child: KubeObject, expected: object = {}) {
  await eventually(async () => expect((await seen.get(name))?.metadata.deletionTimestamp).toBeDefined());
  expect(await seen.get(name)).toMatchObject({ metadata: { finalizers: [NEW] }, ...expected });
  expect(await cluster.get(child)).toEqual(child);
  await seen.patch(name, { metadata: { finalizers: [] } });
}

test("a team's delete runs the new operator's finalizers after its last edits, and then the children go", async () => {
  const { seen } = await operatorOfKept();
  const [web, bare, spared] = [
    await kept.old.create('gone/web', { size: 1 }, { finalizers: [OLD, CASCADE] }),
    await kept.old.create('gone/bare'),
    await kept.old.create('gone/spared', {}, { finalizers: [CASCADE] }),
  ];
  const [child, bareChild] = [await kept.addChild(web, 'web'), await kept.addChild(bare, 'bare')];
  await kept.move('gone', 'CutOver');
  const copies = await Promise.all(
    ['web', 'bare', 'spared'].map(async (name) => (await kept.new.get(`gone/${name}`))!),
  );

  // The controller sees nothing but the end of each story.
  await controller.stop();
  await kept.old.patch('gone/web', { metadata: { finalizers: [OLD] }, spec: { image: 'keep-the-data' } });
  await kept.old.patch('gone/spared', { metadata: { finalizers: [] } });
  for (const name of ['web', 'bare', 'spared']) await kept.old.delete(`gone/${name}`);
  await controller.start();

  await finalize(seen, 'gone/web', child, { spec: { image: 'keep-the-data' } });
  await areGone(web, bare, spared, child, bareChild, ...copies);
  await eventually(async () => (await kept.get('gone')) === undefined);
});

test("the operator's delete takes the original along, and anybody else's delete of a copy spares it", async () => {
  const { proxy, seen } = await operatorOfKept();
  const [own, other] = [await kept.old.create('ends/own'), await kept.old.create('ends/other')];
  const [ownChild, otherChild] = [await kept.addChild(own, 'own'), await kept.addChild(other, 'other')];
  const ofBatch = await kept.old.create('ends/batch', {}, { labels: { batch: 'a' } });
  await kept.move('ends', 'CutOver');
  await kept.new.delete('ends/other');
  await kept.blockedBy('ends', { reason: 'TargetDeleted' });
  await proxy.client.delete(seen.resource, (await seen.get('ends/own'))!.metadata);
  await proxy.client.request({
    method: 'DELETE',
    path: `/apis/${seen.resource.apiVersion}/namespaces/ends/widgets`,
    query: { labelSelector: 'batch' },
  });
  await areGone(own, ownChild, ofBatch);
  expect(await cluster.get(otherChild)).toEqual(otherChild);
  await kept.move('ends', 'Mirrored');
});

test('an original without finalizers stays until its last edit and its delete have reached the copy', async () => {
  const { proxy, seen } = await operatorOfKept();
  const web = await kept.old.create('held/web');
  await kept.move('held', 'CutOver');
  await kept.move('held', 'Mirrored');
  expect((await cluster.get(web))?.metadata.finalizers).toBeUndefined();
  await kept.move('held', 'CutOver');
  const { resourceVersion } = await proxy.client.list(seen.resource);

  await controller.stop();
  await kept.old.patch('held/web', { spec: { image: 'keep-the-data' } });
  await kept.old.delete('held/web');
  await expect(kept.old.create('held/web')).rejects.toMatchObject({ code: 409 });
  await controller.start();
  await areGone(web);
  const query = `watch=true&timeoutSeconds=1&resourceVersion=${resourceVersion}`;
  const { text } = await proxy.http(
    'GET',
    `/apis/${seen.resource.apiVersion}/namespaces/held/widgets?${query}`,
  );
  expect(JSON.parse(text.trim().split('\n').at(-1)!)).toMatchObject({
    type: 'DELETED',
    object: { spec: { image: 'keep-the-data' } },
  });
});

test('an object that the operator disowns outlives its owner', async () => {
  const { seen } = await operatorOfKept();
  const web = await kept.old.create('retain/web', {}, { finalizers: [OLD] });
  const data = await kept.old.create('retain/data', {}, { ownerReferences: [ownerOf(web)] });
  const [child, dataChild] = [await kept.addChild(web, 'web'), await kept.addChild(data, 'data')];
  await kept.move('retain', 'CutOver');
  await kept.old.delete('retain/web');
  await eventually(async () =>
    expect((await seen.get('retain/web'))?.metadata.deletionTimestamp).toBeDefined(),
  );
  await controller.stop();
  await seen.patch('retain/data', { metadata: { ownerReferences: null } });
  await finalize(seen, 'retain/web', child);
  await controller.start();
  await areGone(web, child);
  const { metadata } = (await cluster.get(data))!;
  expect([metadata.ownerReferences, metadata.deletionTimestamp]).toEqual([undefined, undefined]);
  expect(await cluster.get(dataChild)).toEqual(dataChild);
});

test("a rollback needs no new operator to finish a delete, and leaves none of that operator's own finalizers", async () => {
  const { seen } = await operatorOfKept();
  await kept.old.create('back/web', {}, { finalizers: [OLD] });
  await kept.old.create('back/doomed', {}, { finalizers: [OLD] });
  await kept.move('back', 'CutOver');
  await seen.patch('back/web', { metadata: { finalizers: [NEW, 'example.com/only-new'] } });
  await eventually(async () => expect((await kept.old.get('back/web'))?.metadata.finalizers).toHaveLength(2));
  await kept.old.patch('back/web', [{ op: 'add', path: '/metadata/finalizers/-', value: CASCADE }]);
  await kept.old.delete('back/doomed');
  await eventually(async () =>
    expect((await seen.get('back/doomed'))?.metadata.deletionTimestamp).toBeDefined(),
  );

  await kept.move('back', 'Mirrored');
  expect((await kept.old.get('back/web'))?.metadata.finalizers).toEqual([OLD, CASCADE]);
  const { metadata } = (await kept.old.get('back/doomed'))!;
  expect([metadata.finalizers, metadata.labels]).toEqual([[OLD], undefined]);
  await kept.old.patch('back/doomed', { metadata: { finalizers: [] } });
  await eventually(async () => expect(await kept.new.get('back/doomed')).toBeUndefined());
});

test("a namespace's deletion waits for the new operator and for a third party's finalizer, and then ends", async () => {
  const { seen } = await operatorOfKept();
  const web = await kept.old.create('closing/web', {}, { finalizers: [OLD, CASCADE] });
  await kept.old.create('closing/bare');
  await kept.move('closing', 'CutOver');
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'closing' } };
  await cluster.kubectl(['delete', 'namespace', 'closing', '--wait=false']);
  await eventually(async () =>
    expect((await seen.get('closing/web'))?.metadata.deletionTimestamp).toBeDefined(),
  );
  await eventually(async () => expect(await kept.old.get('closing/bare')).toBeUndefined());
  await seen.patch('closing/web', { metadata: { finalizers: [CASCADE] } });
  const { metadata } = (await cluster.get(web))!;
  expect(metadata.finalizers).toContain(CASCADE);
  await kept.old.patch('closing/web', {
    metadata: { finalizers: metadata.finalizers!.filter((each) => each !== CASCADE) },
  });
  await areGone(namespace);
});

test('an object whose owner belongs to no app is for the first release to create', async () => {
  const { proxy, seen } = await operatorOfKept();
  const namespace = await cluster.createNamespace('shim');
  const [owner] = await cluster.apply({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'ingress', namespace },
  });
  const manifest = seen.manifest('shim/web', {}, { ownerReferences: [ownerOf(owner!)] });
  await expect(proxy.client.create(seen.resource, manifest)).rejects.toThrow(
    'for the first release to create',
  );
});

test('on the second leg the identity holds, and a team deletes its object before and after it is home', async () => {
  const create = (name: string, metadata = {}) =>
    homing.old.create(`homing/${name}`, { image: 'a' }, metadata);
  const [web, early, late] = [
    await create('web'),
    await create('early', { finalizers: [OLD] }),
    await create('late'),
  ];
  const part = await create('part', { ownerReferences: [ownerOf(web)] });
  const [child, earlyChild] = [await homing.addChild(web, 'web'), await homing.addChild(early, 'early')];
  const { seen } = await behindProxy(homing);
  await homing.move('homing', 'CutOver');
  const shadows = await Promise.all(
    ['early', 'late'].map(async (name) => (await homing.new.get(`homing/${name}`))!),
  );
  expect((await homing.comeHome()).blockers).toEqual([]);
  const { second, home } = homing;
  await second.until('homing', 'Verified');

  await home.patch('homing/web', { spec: { image: 'b' } });
  await eventually(async () =>
    expect(await seen.get('homing/web')).toMatchObject({
      metadata: { uid: web.metadata.uid },
      spec: { image: 'b' },
    }),
  );
  await home.delete('homing/early');
  await finalize(seen, 'homing/early', earlyChild);
  await areGone(early, earlyChild, shadows[0]);

  await second.move('homing', 'CutOver');
  await second.move('homing', 'Mirrored');
  expect((await seen.get('homing/part'))?.metadata).toMatchObject({
    uid: part.metadata.uid,
    ownerReferences: [ownerOf(web)],
  });
  await second.move('homing', 'CutOver');
  await home.delete('homing/late');
  await areGone(late, shadows[1]);
  await second.move('homing', 'Completed');
  const { metadata } = (await home.get('homing/web'))!;
  expect([metadata.uid, metadata.annotations]).toEqual([web.metadata.uid, undefined]);
  expect(await cluster.get(child)).toEqual(child);
});

test('an object that the new operator makes owns its children itself, also after a restart of the proxy', async () => {
  const original = await kept.old.create('made/web');
  const { proxy, seen, addChild } = await operatorOfKept();
  await kept.move('made', 'CutOver');
  const part = await proxy.client.create(
    seen.resource,
    seen.manifest('made/part', {}, { ownerReferences: [ownerOf((await seen.get('made/web'))!)] }),
  );
  await proxy.restart();
  const child = await addChild(part, 'child');
  await proxy.watch(seen.resource);
  const stored = (await kept.new.get('made/part'))!;
  expect(stored.metadata.ownerReferences).toEqual([ownerOf(original)]);
  expect((await cluster.get(child))?.metadata.ownerReferences).toEqual([ownerOf(stored)]);

  await kept.move('made', 'Mirrored');
  const source = (await kept.old.get('made/part'))!;
  expect(source.metadata.ownerReferences).toEqual([ownerOf(original)]);
  expect(await kept.ownersOf(child)).toEqual([source.metadata.uid]);
  await kept.move('made', 'CutOver');
  expect((await seen.get('made/part'))?.metadata).toMatchObject({
    uid: source.metadata.uid,
    ownerReferences: [ownerOf(original)],
  });
});

test('complete refuses the leg, and turning keepOriginals off re-points the children that can follow', async () => {
  const original = await off.old.create('off/web');
  await off.old.create('off/part', {}, { ownerReferences: [ownerOf(original)] });
  const child = await off.addChild(original, 'child');
  const pinned = await off.old.create('pinned/web');
  const [volumes] = await cluster.apply(statefulSet(pinned, 'db'));
  const { seen } = await behindProxy(off);
  for (const app of ['off', 'pinned']) await off.move(app, 'CutOver');
  const refused = await cluster.cli(['complete', 'off', 'off', '--yes', '--force']);
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining('shadowshift return off')]);
  await off.patch('off', { state: 'Completed', force: true });
  await eventually(async () => expect((await off.condition('off', 'Ready'))?.reason).toBe('OriginalsKept'));
  expect(await off.ownersOf(child)).toEqual([original.metadata.uid]);

  await off.patchMigration({ keepOriginals: false });
  await off.until('off', 'Completed');
  const copy = (await off.new.get('off/web'))!;
  expect(await off.ownersOf(child)).toEqual([copy.metadata.uid]);
  expect(await off.ownersOf((await off.new.get('off/part'))!)).toEqual([copy.metadata.uid]);
  expect(copy.metadata.annotations?.[IDENTITY_ANNOTATION]).toBeUndefined();
  expect((await seen.get('off/web'))?.metadata.uid).toBe(copy.metadata.uid);
  await off.blockedBy('pinned', { reason: 'ChildIllegal', object: 'StatefulSet.apps pinned/db' });
  expect((await seen.get('pinned/web'))?.metadata.uid).toBe(pinned.metadata.uid);
  expect(await off.ownersOf(volumes)).toEqual([pinned.metadata.uid]);
  await expect(off.patchMigration({ keepOriginals: true })).rejects.toThrow('can only be turned off');
});

const PLAIN = {
  apps: { groupBy: 'Object' },
  childKinds: [CONFIG_MAPS, STATEFUL_SETS].map(({ apiVersion, kind }) => ({ apiVersion, kind })),
};
const planOf = async (spec: object, ...args: string[]) =>
  cluster.cli(['plan', '-f', '-', ...args], { input: JSON.stringify(plain.manifest(spec)) });

test("without keepOriginals, an owner's UID elsewhere in a child blocks the cutover", async () => {
  await cluster.apply(statefulSet(await plain.old.create('plain/db'), 'db'));
  const path = 'spec.volumeClaimTemplates[0].metadata.ownerReferences[0].uid';
  const { code, stdout } = await planOf(PLAIN);
  expect([code, stdout]).toEqual([1, expect.stringContaining('volumeClaimTemplates')]);
  expect((await planOf({ keepOriginals: true })).stderr).toContain(
    'spec.operators.target: only with standby: Proxy',
  );
  await plain.migrate(PLAIN);
  await plain.patch('plain/db', { state: 'CutOver' });
  await plain.blockedBy('plain/db', { reason: 'ChildIllegal', path });
});

test('complete finds a child of a kind that childKinds leaves out, even with force', async () => {
  const ownerReferences = [ownerOf(await plain.old.create('plain/vault'))];
  const [secret] = await cluster.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'vault', namespace: 'plain', ownerReferences },
  });
  await plain.migrate(PLAIN);
  await plain.move('plain/vault', 'CutOver');
  const { code, stdout, stderr } = await cluster.cli([
    'complete',
    'plain',
    'plain/vault',
    '--yes',
    '--force',
  ]);
  expect([code, stdout + stderr]).toEqual([1, expect.stringContaining('kind: Secret')]);
  expect(await cluster.get(secret)).toEqual(secret);
  expect(await plain.old.get('plain/vault')).toBeDefined();
});

test('objects that own one child together are one app', async () => {
  const owners = [await plain.old.create('linked/a'), await plain.old.create('linked/b')];
  await plain.migrate(PLAIN);
  await plain.until('linked/b', 'Verified');
  const ownerReferences = owners.map((owner) => ({ ...ownerOf(owner), controller: false }));
  const [child] = await cluster.apply({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'both', namespace: 'linked', ownerReferences },
  });
  await eventually(async () => (await plain.get('linked/b')) === undefined);
  expect((await planOf(PLAIN, '-o', 'json')).stdout).not.toContain('"app": "linked/b"');
  await plain.move('linked/a', 'CutOver');
  const copies = [await plain.new.get('linked/a'), await plain.new.get('linked/b')];
  expect(await plain.ownersOf(child)).toEqual(copies.map((copy) => copy?.metadata.uid));

  // The rollback gets stuck with b active again, while a is still cut over.
  let isRefusing = true;
  await admit(cluster, plain.old.resource, 'linked', ({ object, dryRun }) =>
    isRefusing && !dryRun && object.metadata.name === 'a' && !readMark(object) ? 'not yet' : undefined,
  );
  await plain.patch('linked/a', { state: 'Mirrored' });
  await eventually(async () =>
    expect((await plain.get('linked/a'))!.status!.findings?.[0]?.message).toContain('not yet'),
  );
  expect(readMark((await plain.old.get('linked/b'))!)).toBeUndefined();
  expect(await plain.get('linked/b')).toBeUndefined();
  isRefusing = false;
  await plain.until('linked/a', 'Verified');
  expect(await plain.get('linked/b')).toBeUndefined();
});
