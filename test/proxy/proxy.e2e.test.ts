import { once } from 'node:events';
import { mkdtempSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer, get } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Agent } from 'undici';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { type MarkState, withMark, withoutMarks } from '../../controller/api/marks.ts';
import type { KubeObject, Resource } from '../../controller/api/object.ts';
import { PROXY_LABEL, readProxyLease } from '../../controller/api/proxy-lease.ts';
import { toYamlStream } from '../../controller/data/yaml.ts';
import { makeServingPair } from '../../controller/kube/certificates.ts';
import { upgradeFence } from '../../controller/fence/upgrade-policy.ts';
import { CONFIG_MAPS, CRDS, EVENTS, LEASES } from '../../controller/kube/resources.ts';
import { freePort } from '../../controller/tools/sandbox/daemon.ts';
import { useCluster } from '../support/cluster.ts';
import { startProxy, type TestProxy } from '../support/proxy.ts';
import { eventually, untilRefused } from '../support/wait.ts';
import { crd, ownerOf } from '../support/widgets.ts';

// The proxy alone: no controller runs, and the tests set the marks.

const cluster = useCluster();

const GROUP = 'shop.example.com';
const kind = (apiVersion: string, name: string): Resource => ({
  apiVersion,
  kind: name,
  plural: `${name.toLowerCase()}s`,
  namespaced: true,
});
const OLD = kind(`${GROUP}/v1`, 'Widget');
const SHADOW = kind(`${GROUP}.shadow.dev/v2`, 'Widget');
/** What the new release has compiled in. */
const NEW = kind(`${GROUP}/v2`, 'Widget');
const STAYING = kind(`${GROUP}/v1`, 'Gadget');
const OLD_ISSUER = kind('certs.example.com/v1', 'Issuer');
const SHADOW_ISSUER = kind('certs.example.com.shadow.dev/v1', 'Issuer');
const FIELDS = {
  size: { type: 'integer', format: 'int64', description: 'How big it is.' },
  note: { type: 'string' },
};
const SCALE = { status: {}, scale: { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size' } };

const migration = {
  apiVersion: 'shadowshift.dev/v1alpha1',
  kind: 'Migration',
  metadata: { name: 'shop' },
  spec: {
    resources: [
      { from: { apiVersion: OLD.apiVersion, kind: 'Widget' }, to: [{ apiVersion: SHADOW.apiVersion }] },
      {
        from: { apiVersion: OLD_ISSUER.apiVersion },
        to: [{ apiVersion: SHADOW_ISSUER.apiVersion }],
        shared: true,
      },
    ],
    operators: {
      source: { standby: 'Proxy', inactive: 'Hide' },
      target: { standby: 'Proxy', inactive: 'Hide' },
    },
  },
};

let source: TestProxy;
let target: TestProxy;

beforeAll(async () => {
  await cluster.apply(
    [OLD, SHADOW, STAYING, OLD_ISSUER, SHADOW_ISSUER].map((each) =>
      crd(each, FIELDS, { subresources: SCALE }),
    ),
  );
  [source, target] = await Promise.all([
    startProxy(cluster, migration, 'source'),
    startProxy(cluster, migration, 'target', {
      args: ['--metrics-bind-address=127.0.0.1:0', '--health-probe-bind-address=127.0.0.1:0'],
    }),
  ]);
});

const manifest = (
  { apiVersion, kind }: Resource,
  namespace: string,
  name: string,
  metadata = {},
  rest = {},
): KubeObject => ({
  apiVersion,
  kind,
  metadata: { namespace, name, ...metadata },
  ...rest,
});
const marked = (object: KubeObject, state: MarkState) =>
  withMark(
    withoutMarks(object),
    { migration: 'uid', state, app: `app-${object.metadata.name}` },
    { standby: 'Proxy', inactive: 'Hide' },
  );

async function create(resource: Resource, namespace: string, name: string, state?: MarkState, metadata = {}) {
  await cluster.createNamespace(namespace);
  const object = manifest(
    resource,
    namespace,
    name,
    metadata,
    resource === CONFIG_MAPS ? {} : { spec: { size: 1 } },
  );
  return cluster.client.create(resource, state ? marked(object, state) : object);
}

async function mark(resource: Resource, { metadata }: KubeObject, state?: MarkState) {
  const stored = (await cluster.client.get(resource, metadata))!;
  return cluster.client.update(resource, state ? marked(stored, state) : withoutMarks(stored));
}

const names = async (proxy: TestProxy, resource: Resource, namespace: string) =>
  (await proxy.client.list(resource, { namespace, pageSize: 1 })).items.map(({ metadata }) => metadata.name);
const pathOf = ({ apiVersion, plural }: Resource, namespace: string, name = '') =>
  `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/namespaces/${namespace}/${plural}${name && `/${name}`}`;
const PROTOBUF = 'application/vnd.kubernetes.protobuf';

describe.concurrent('the shadow group, as the new release sees it', () => {
  test('kubectl applies, lists, explains and scales it under the original name', async () => {
    await cluster.createNamespace('kubectl');
    const yaml = `apiVersion: ${GROUP}/v2\nkind: Widget\nmetadata: {name: a, namespace: kubectl}\nspec: {size: 1, note: ${GROUP}/v2}\n`;
    for (const how of [[], ['--server-side']])
      expect((await target.kubectl(['apply', ...how, '-f', '-'], yaml)).stderr).toBe('');
    expect((await target.kubectl(['scale', '-n', 'kubectl', 'widget/a', '--replicas=4'])).code).toBe(0);
    expect((await cluster.client.get(SHADOW, { namespace: 'kubectl', name: 'a' }))?.['spec']).toEqual({
      size: 4,
      note: `${GROUP}/v2`,
    });
    const shown = await target.kubectl([
      'get',
      'widgets',
      '-n',
      'kubectl',
      '-o',
      'yaml',
      '--show-managed-fields',
    ]);
    expect(parse(shown.stdout).items).toMatchObject([{ apiVersion: NEW.apiVersion }]);
    expect(shown.stdout).not.toMatch(/apiVersion: .*shadow|"resourceVersion"/);
    expect((await target.kubectl(['explain', 'widgets.spec.size'])).stdout).toContain('How big it is.');
  });

  test('discovery and OpenAPI show one group, with the kind that does not migrate', async () => {
    const listed = (await target.kubectl(['api-resources'])).stdout;
    expect(listed).toMatch(/widgets +shop.example.com\/v2 /);
    expect(listed).toMatch(/gadgets +shop.example.com\/v1 /);
    expect(listed).toMatch(/issuers +certs.example.com\/v1 /);
    expect(listed).not.toContain('shadow.dev');
    const served = async (version: string) =>
      (await target.http('GET', `/apis/${GROUP}/${version}`))
        .json()
        .resources.map(({ name }: { name: string }) => name);
    expect(await served('v1')).toEqual(expect.arrayContaining(['gadgets', 'gadgets/status']));
    expect(await served('v1')).not.toContain('widgets');
    expect((await target.http('GET', `/apis/${GROUP}`)).json().preferredVersion.version).toBe('v2');
    expect((await target.http('GET', `/apis/${GROUP}.shadow.dev/v2`)).code).toBe(404);
    for (const path of ['/apis', '/openapi/v3', `/openapi/v3/apis/${GROUP}/v2`]) {
      const document = await target.http('GET', path);
      expect(document.text).toContain(`${GROUP}/v2`);
      expect(document.text).not.toMatch(/shadow\.dev|dev\.shadow/);
    }
    await eventually(async () => {
      const { definitions } = (await target.http('GET', '/openapi/v2')).json();
      expect(Object.keys(definitions).filter((name) => /shop.*Widget$/.test(name))).toEqual([
        'com.example.shop.v2.Widget',
      ]);
    });
  });

  test('a kind that does not migrate is the real one', async () => {
    await create(STAYING, 'staying', 'a');
    await target.client.patch(STAYING, { namespace: 'staying', name: 'a' }, { spec: { size: 2 } });
    expect((await cluster.client.get(STAYING, { namespace: 'staying', name: 'a' }))?.['spec']).toEqual({
      size: 2,
    });
  });

  test('a child names the shadow owner, whichever way it is written', async () => {
    const owner = await create(SHADOW, 'owners', 'a', 'active');
    const asSeen = [{ ...ownerOf(owner), apiVersion: NEW.apiVersion }];
    const child = (name: string, metadata = {}) => manifest(CONFIG_MAPS, 'owners', name, metadata);
    const patches = {
      'merge-patch+json': JSON.stringify({ metadata: { ownerReferences: asSeen } }),
      'strategic-merge-patch+json': JSON.stringify({ metadata: { ownerReferences: asSeen } }),
      'json-patch+json': JSON.stringify([{ op: 'add', path: '/metadata/ownerReferences', value: asSeen }]),
      'apply-patch+yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  ownerReferences: ${JSON.stringify(asSeen)}\n`,
    };
    for (const [type, body] of Object.entries(patches)) {
      const name = type.split('+')[0]!;
      await target.client.create(CONFIG_MAPS, child(name));
      const reply = await target.http(
        'PATCH',
        `${pathOf(CONFIG_MAPS, 'owners', name)}?fieldManager=operator`,
        body,
        { 'content-type': `application/${type}` },
      );
      expect(reply.json().metadata.ownerReferences, reply.text).toEqual(asSeen);
    }
    await target.client.create(CONFIG_MAPS, child('created', { ownerReferences: asSeen }));
    const { items } = await cluster.client.list(CONFIG_MAPS, { namespace: 'owners' });
    expect(items.map(({ metadata }) => metadata.ownerReferences)).toEqual(Array(5).fill([ownerOf(owner)]));
    const listed = await target.http('GET', pathOf(CONFIG_MAPS, 'owners'), undefined, { accept: PROTOBUF });
    expect(listed.json().items[0].metadata.ownerReferences).toEqual(asSeen);
  });

  test("owners and Events are mapped in the API server's own protobuf", async () => {
    const owner = await create(SHADOW, 'protobuf', 'a', 'active');
    const reference = { ...ownerOf(owner), apiVersion: NEW.apiVersion };
    const direct = cluster.plane;
    // A dry run has the server encode each object, which then goes through the proxy as a Go client would send it.
    const agent = new Agent({ connect: { ca: readFileSync(direct.caFile) } });
    const involvedObject = { apiVersion: NEW.apiVersion, kind: 'Widget', namespace: 'protobuf', name: 'a' };
    const objects: [Resource, KubeObject][] = [
      [
        CONFIG_MAPS,
        manifest(
          CONFIG_MAPS,
          'protobuf',
          'a',
          { ownerReferences: [reference] },
          { data: { text: NEW.apiVersion } },
        ),
      ],
      [EVENTS, manifest(EVENTS, 'protobuf', 'a', {}, { involvedObject, message: NEW.apiVersion })],
    ];
    for (const [resource, object] of objects) {
      const path = pathOf(resource, 'protobuf');
      const headers = {
        authorization: `Bearer ${direct.tokenOf()}`,
        accept: PROTOBUF,
        'content-type': 'application/json',
      };
      const encoded = await agent.request({
        origin: direct.server,
        method: 'POST',
        path: `${path}?dryRun=All`,
        headers,
        body: JSON.stringify(object),
      });
      const reply = await target.http('POST', path, Buffer.from(await encoded.body.arrayBuffer()), {
        'content-type': PROTOBUF,
        accept: PROTOBUF,
      });
      expect(reply.json()).toMatchObject(object);
    }
    expect(await cluster.client.get(CONFIG_MAPS, owner.metadata)).toMatchObject({
      metadata: { ownerReferences: [ownerOf(owner)] },
      data: { text: NEW.apiVersion },
    });
    expect(await cluster.client.get(EVENTS, owner.metadata)).toMatchObject({
      involvedObject: { apiVersion: SHADOW.apiVersion },
      message: NEW.apiVersion,
    });
  });

  test("its CRDs are the shadow CRDs, and the first release's stay as they are", async () => {
    const before = await Promise.all(
      [OLD, STAYING].map(({ plural }) => cluster.client.get(CRDS, { name: `${plural}.${GROUP}` })),
    );
    const more = { ...FIELDS, color: { type: 'string' } };
    const fresh = kind(NEW.apiVersion, 'Sprocket');
    for (const each of [NEW, STAYING, fresh]) {
      const applied = await target.client.apply(CRDS, crd(each, more, { subresources: SCALE }) as KubeObject);
      expect(applied).toMatchObject({
        metadata: { name: `${each.plural}.${GROUP}` },
        spec: { group: GROUP },
      });
    }
    for (const each of before) expect(await cluster.client.get(CRDS, each!.metadata)).toEqual(each);
    expect(JSON.stringify(await cluster.client.get(CRDS, { name: `widgets.${GROUP}.shadow.dev` }))).toContain(
      'color',
    );
    await cluster.createNamespace('crds');
    await eventually(() => target.client.create(fresh, manifest(fresh, 'crds', 'a')));
    expect((await cluster.kubectl(['get', `sprockets.${GROUP}.shadow.dev`, '-n', 'crds', 'a'])).code).toBe(0);
    const listed = (await target.client.list(CRDS)).items.filter(({ metadata }) =>
      metadata.name.startsWith('widgets.'),
    );
    expect(listed).toMatchObject([
      { metadata: { name: `widgets.${GROUP}` }, spec: { versions: [{ name: 'v2' }] } },
    ]);
    await target.http(
      'DELETE',
      `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gadgets.${GROUP}`,
      '{}',
    );
    expect(await cluster.client.get(CRDS, { name: `gadgets.${GROUP}` })).toEqual(before[1]);
  });

  test("an operator that registers its CRD is not failed by an Upgrade's fence", async ({
    onTestFinished,
  }) => {
    const name = `${OLD.plural}.${GROUP}`;
    const input = { namespace: 'default', isPromoted: false, sidecar: 'proxy', workloads: [], crds: [name] };
    const fence = await cluster.apply(upgradeFence({ ...input, name: 'guarded' }).objects);
    onTestFinished(async () => {
      await cluster.kubectl(['delete', '-f', '-'], toYamlStream(fence));
    });
    const stored = (await cluster.client.get(CRDS, { name }))!;
    const change = [{ op: 'add', path: '/spec/versions/0/deprecated', value: true }];
    const options = { fieldManager: 'operator' };
    await untilRefused(
      () => cluster.client.patch(CRDS, { name }, change, { ...options, dryRun: true }),
      'keeps its versions',
    );
    expect((await source.client.patch(CRDS, { name }, change, options))['spec']).toEqual(stored['spec']);
    expect(await cluster.client.get(CRDS, { name })).toEqual(stored);
  });

  test('a CRD in protobuf becomes a shadow CRD too', async () => {
    const { caFile, server } = cluster.plane;
    const plain = crd(kind(NEW.apiVersion, 'Cog'), FIELDS);
    const versions = [...plain.spec.versions, { ...plain.spec.versions[0]!, name: 'v1', storage: false }];
    const conversion = {
      strategy: 'Webhook',
      webhook: { conversionReviewVersions: ['v1'], clientConfig: { url: 'https://127.0.0.1:1' } },
    };
    const spec = { ...plain.spec, versions, conversion, names: { ...plain.spec.names, shortNames: ['cg'] } };
    const path = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
    const encoded = await new Agent({ connect: { ca: readFileSync(caFile) } }).request({
      origin: server,
      method: 'POST',
      path: `${path}?dryRun=All`,
      headers: {
        authorization: `Bearer ${cluster.plane.tokenOf()}`,
        accept: PROTOBUF,
        'content-type': 'application/json',
      },
      body: JSON.stringify({ ...plain, spec }),
    });
    const reply = await target.http('POST', path, Buffer.from(await encoded.body.arrayBuffer()), {
      'content-type': PROTOBUF,
    });
    expect(reply.code, reply.text).toBe(201);
    const stored = await cluster.client.get(CRDS, { name: `cogs.${GROUP}.shadow.dev` });
    expect(stored?.['spec']).toMatchObject({
      conversion: { strategy: 'None' },
      versions: [{ name: 'v2', schema: plain.spec.versions[0]!.schema }],
    });
    expect(stored?.['spec']).not.toHaveProperty('names.shortNames');
  });

  test('both releases hold the Lease of one name', async () => {
    await cluster.createNamespace('leases');
    for (const [holderIdentity, proxy] of Object.entries({ source, target })) {
      await proxy.client.create(
        LEASES,
        manifest(LEASES, 'leases', 'leader', {}, { spec: { holderIdentity } }),
      );
    }
    for (const [holderIdentity, proxy] of Object.entries({ source, target })) {
      const lease = await proxy.client.get(LEASES, { namespace: 'leases', name: 'leader' });
      expect(await proxy.client.update(LEASES, lease!)).toMatchObject({
        metadata: { name: 'leader' },
        spec: { holderIdentity },
      });
    }
    expect(await names(target, LEASES, 'leases')).toEqual(['leader']);
  });

  test('a shadow group of any name is known by its CRDs', async () => {
    const [original, next] = [kind('named.example.com/v1', 'Thing'), kind('next.example.com/v1', 'Thing')];
    const shadow = await cluster.cli(['shadow-crd', '-f', '-', '--group', 'next.example.com'], {
      input: JSON.stringify(crd(original, FIELDS)),
    });
    await cluster.apply(shadow.stdout);
    await create(next, 'named', 'a', 'active');
    const resources = [{ from: { apiVersion: original.apiVersion }, to: [{ apiVersion: next.apiVersion }] }];
    const proxy = await startProxy(
      cluster,
      { ...migration, metadata: { name: 'named' }, spec: { ...migration.spec, resources } },
      'target',
    );
    expect(await names(proxy, original, 'named')).toEqual(['a']);
    await proxy.stop();
  });
});

describe.concurrent('hiding', () => {
  test('each operator finds its active objects only, without marks', async () => {
    await create(OLD, 'hiding', 'old');
    await create(SHADOW, 'hiding', 'old', 'standby');
    await create(OLD, 'hiding', 'new', 'forwarding');
    await create(SHADOW, 'hiding', 'new', 'active', { annotations: { team: 'a' } });
    expect(await names(source, OLD, 'hiding')).toEqual(['old']);
    expect(await names(source, SHADOW, 'hiding')).toEqual([]);
    expect(await names(target, NEW, 'hiding')).toEqual(['new']);
    expect(await source.client.get(OLD, { namespace: 'hiding', name: 'new' })).toBeUndefined();
    expect((await source.http('GET', pathOf(OLD, 'hiding', 'new/scale'))).code).toBe(404);
    const shown = await target.http('GET', pathOf(NEW, 'hiding', 'new'), undefined, {
      accept: 'application/yaml',
    });
    expect(parse(shown.text).metadata.annotations).toEqual({ team: 'a' });
    expect(shown.text).not.toContain('shadow');
    expect((await target.kubectl(['get', 'widgets', '-n', 'hiding', '--no-headers'])).stdout).toMatch(
      /^new +\S+\n$/,
    );
    expect((await target.client.list(NEW, { namespace: 'hiding', metadataOnly: true })).items).toHaveLength(
      1,
    );
  });

  test('a watch reports one delete when an object goes inactive, and an add when it returns, across a restart', async () => {
    const proxy = await startProxy(cluster, migration, 'source');
    const [object, fence] = [await create(OLD, 'watch', 'w'), await create(OLD, 'watch', 'w-end')];
    const mine = (events: string[]) => events.filter((event) => / w(-end)?$/.test(event));
    const first = await proxy.watch(OLD);
    await mark(OLD, object, 'draining');
    const closed = await mark(OLD, object, 'outgoing');
    await cluster.client.patch(OLD, fence.metadata, { spec: { size: 2 } });
    await eventually(() => expect(mine(first.events)).toEqual(['DELETED w', 'MODIFIED w-end']));
    await proxy.restart();
    await mark(OLD, object, 'standby');
    const second = await eventually(() => proxy.watch(OLD, closed.metadata.resourceVersion));
    await mark(OLD, object);
    await mark(OLD, object, 'standby');
    await cluster.client.delete(OLD, { namespace: 'watch', name: 'w' });
    await cluster.client.delete(OLD, { namespace: 'watch', name: 'w-end' });
    await eventually(() =>
      expect(mine(second.events)).toEqual(['MODIFIED w-end', 'ADDED w', 'DELETED w', 'DELETED w-end']),
    );
    await proxy.stop();
  });

  test("no write of the operator's removes a mark", async () => {
    const stored = await create(SHADOW, 'marks', 'a', 'active', { annotations: { team: 'a' } });
    const { team: _, ...marks } = stored.metadata.annotations!;
    const seen = async () => (await target.client.get(NEW, stored.metadata))!;
    const writes: [() => Promise<unknown>, object][] = [
      [
        async () => {
          const object = await seen();
          return target.client.update(NEW, {
            ...object,
            metadata: { ...object.metadata, annotations: { b: '1' } },
          });
        },
        { b: '1' },
      ],
      [() => target.client.patch(NEW, stored.metadata, { metadata: { annotations: null } }), {}],
      [
        () =>
          target.client.patch(NEW, stored.metadata, [
            { op: 'add', path: '/metadata/annotations', value: { c: '1' } },
          ]),
        { c: '1' },
      ],
      [
        () =>
          target.client.patch(NEW, stored.metadata, [
            { op: 'test', path: '/metadata/annotations', value: { c: '1' } },
            { op: 'remove', path: '/metadata/annotations' },
          ]),
        {},
      ],
    ];
    for (const [write, own] of writes) {
      await write();
      expect((await cluster.client.get(SHADOW, stored.metadata))?.metadata.annotations).toEqual({
        ...marks,
        ...own,
      });
    }
  });

  test('an inactive object of a shared kind can be read, and not written', async () => {
    const { metadata } = await create(SHADOW_ISSUER, 'shared', 'a', 'standby');
    expect((await target.client.get(OLD_ISSUER, metadata))?.metadata.annotations).toBeUndefined();
    await expect(
      target.client.patch(OLD_ISSUER, metadata, { status: { ready: true } }, { subresource: 'status' }),
    ).rejects.toMatchObject({ code: 403 });
  });
});

describe.concurrent('refusals', () => {
  test('an object takes no write once it is inactive, though the proxy last saw it active', async () => {
    const object = await create(OLD, 'inactive', 'a');
    const { metadata } = object;
    await source.client.patch(OLD, metadata, { spec: { size: 2 } });
    const closed = await mark(OLD, object, 'forwarding');
    for (const write of [
      () => source.client.patch(OLD, metadata, { spec: { size: 3 } }),
      () => source.client.patch(OLD, metadata, [{ op: 'add', path: '/spec/size', value: 3 }]),
      () => source.client.patch(OLD, metadata, { spec: { replicas: 3 } }, { subresource: 'scale' }),
      () => source.client.update(OLD, { ...closed, status: { ready: true } }, { subresource: 'status' }),
      () => source.client.apply(OLD, manifest(OLD, 'inactive', 'a', {}, { spec: { size: 3 } })),
    ]) {
      await expect(write()).rejects.toThrow(/shadowshift proxy: .* is inactive/);
    }
    await source.client.delete(OLD, { namespace: 'inactive', name: 'a' });
    expect(await cluster.client.get(OLD, metadata)).toEqual(closed);
  });

  test('a patch goes through although another writer came in between', async () => {
    const { metadata } = await create(OLD, 'between', 'a');
    await source.client.patch(OLD, metadata, { spec: { size: 2 } });
    await cluster.client.patch(OLD, metadata, { spec: { note: 'theirs' } });
    expect((await source.client.patch(OLD, metadata, { spec: { size: 3 } }))['spec']).toEqual({
      size: 3,
      note: 'theirs',
    });
    const stale = source.client.patch(OLD, metadata, {
      metadata: { resourceVersion: metadata.resourceVersion },
      spec: { size: 4 },
    });
    await expect(stale).rejects.toMatchObject({ code: 409 });
  });

  test("the other side's children take no write, and a hidden object gets no new child", async () => {
    const [theirs, hidden] = [
      await create(OLD, 'children', 'a'),
      await create(SHADOW, 'children', 'a', 'standby'),
    ];
    const child = await create(CONFIG_MAPS, 'children', 'child', undefined, {
      ownerReferences: [ownerOf(theirs)],
    });
    await names(target, NEW, 'children');
    const seen = (await target.client.get(CONFIG_MAPS, child.metadata))!;
    expect(seen.metadata.ownerReferences?.[0]?.apiVersion).not.toBe(OLD.apiVersion);
    const ownerReferences = [{ ...ownerOf(hidden), apiVersion: NEW.apiVersion }];
    for (const write of [
      () => target.client.patch(CONFIG_MAPS, child.metadata, { data: { a: '1' } }),
      () =>
        target.client.update(CONFIG_MAPS, { ...seen, metadata: { ...seen.metadata, ownerReferences: [] } }),
      () => target.client.delete(CONFIG_MAPS, child.metadata),
      () => target.client.create(CONFIG_MAPS, manifest(CONFIG_MAPS, 'children', 'new', { ownerReferences })),
    ]) {
      await expect(write()).rejects.toThrow(/belongs to the Widget a, whose app is with the other operator/);
    }
    expect((await cluster.client.list(CONFIG_MAPS, { namespace: 'children' })).items).toEqual([child]);
  });

  test('a volume cannot be deleted when its app has returned, and the operator has yet to hear of it', async () => {
    const returning = await create(OLD, 'returning', 'a', 'standby');
    const volume = await create(CONFIG_MAPS, 'returning', 'volume');
    expect(await names(source, OLD, 'returning')).toEqual([]);
    await mark(OLD, returning);
    await expect(source.client.delete(CONFIG_MAPS, volume.metadata)).rejects.toMatchObject({ code: 403 });
  });

  test('where an app is hidden, only what a visible object owns can be deleted', async () => {
    const [gone, here] = [
      await create(OLD, 'deletes', 'gone', 'standby'),
      await create(OLD, 'deletes', 'here'),
    ];
    await create(SHADOW, 'deletes', 'gone', 'active');
    const volume = await create(CONFIG_MAPS, 'deletes', 'volume');
    const child = await create(CONFIG_MAPS, 'deletes', 'child', undefined, {
      ownerReferences: [ownerOf(here)],
    });
    const grandchild = await create(CONFIG_MAPS, 'deletes', 'grandchild', undefined, {
      ownerReferences: [ownerOf(child)],
    });
    await expect(source.client.delete(CONFIG_MAPS, volume.metadata)).rejects.toThrow(
      /may belong to app-gone/,
    );
    for (const path of [
      pathOf(CONFIG_MAPS, 'deletes'),
      pathOf(OLD, 'deletes'),
      '/api/v1/namespaces/deletes',
    ]) {
      expect((await source.http('DELETE', path)).code).toBe(403);
    }
    await source.client.delete(CONFIG_MAPS, grandchild.metadata);
    await source.client.delete(CONFIG_MAPS, child.metadata);
    // As after `complete`, when the operator may still be retrying.
    await cluster.client.delete(OLD, gone.metadata);
    await expect(source.client.delete(CONFIG_MAPS, volume.metadata)).rejects.toMatchObject({ code: 403 });
    expect(await names(source, CONFIG_MAPS, 'deletes')).toEqual(['volume']);
    await source.client.delete(CONFIG_MAPS, (await create(CONFIG_MAPS, 'elsewhere', 'volume')).metadata);
    expect(await names(source, CONFIG_MAPS, 'elsewhere')).toEqual([]);
    await cluster.kubectl(['create', 'clusterrole', 'pruned', '--verb=get', '--resource=pods']);
    expect((await source.http('DELETE', '/apis/rbac.authorization.k8s.io/v1/clusterroles/pruned')).code).toBe(
      200,
    );
    await eventually(async () => {
      const { items } = await cluster.client.list(LEASES, { labelSelector: `${PROXY_LABEL}=shop` });
      expect(items.flatMap((lease) => readProxyLease(lease)!.refusedDeletes)).toContainEqual(
        expect.objectContaining({ object: 'configmaps deletes/volume', apps: ['app-gone'] }),
      );
    });
  });

  test.each([
    ['application/json', '{"metadata":', 400, 'not valid JSON'],
    ['application/json', '[]', 400, 'must be an object'],
    ['application/yaml', 'a: [', 400, 'not valid YAML'],
    [PROTOBUF, 'k8s\0\x12\x7f', 400, 'not Kubernetes protobuf'],
    ['application/cbor', '{}', 415, 'send JSON, YAML or protobuf'],
    ['application/json', `"${'x'.repeat(3 * 2 ** 20)}"`, 413, '3 MiB at most'],
  ])('a bad body of type %s gets a Status (%#)', async (type, body, code, message) => {
    const reply = await target.http('POST', pathOf(CONFIG_MAPS, 'default'), body, { 'content-type': type });
    expect(reply.json()).toMatchObject({ kind: 'Status', code, message: expect.stringContaining(message) });
    expect(reply.code).toBe(code);
  });
});

describe.concurrent('what passes through', () => {
  test('int64 values, warnings and errors', async () => {
    await cluster.createNamespace('through');
    const odd = JSON.stringify(manifest(OLD_ISSUER, 'through', 'a', {}, { spec: { odd: 1 } }));
    const created = await target.http('POST', pathOf(OLD_ISSUER, 'through'), odd);
    expect(created.headers['warning']).toContain('unknown field');
    const status = '{"status":{"bytes":9007199254740993}}';
    await target.http('PATCH', pathOf(OLD_ISSUER, 'through', 'a/status'), status, {
      'content-type': 'application/merge-patch+json',
    });
    expect((await target.http('GET', pathOf(OLD_ISSUER, 'through'))).text).toContain('9007199254740993');
    expect((await target.http('GET', pathOf(NEW, 'through', 'none'))).json()).toMatchObject({
      reason: 'NotFound',
      message: `widgets.${GROUP} "none" not found`,
      details: { group: GROUP },
    });
  });

  test('logs, upgrades and Retry-After, from a server that stands in for a kubelet', async ({
    onTestFinished,
  }) => {
    let finishLog = () => {};
    const server = createHttpServer(({ url }, response) => {
      if (url!.endsWith('/log?follow=true')) {
        response.write('first\n');
        finishLog = () => void response.end('last\n');
      } else if (url!.endsWith('/selfsubjectreviews'))
        response.end('{"status":{"userInfo":{"username":"a"}}}');
      else if (url!.endsWith('/secrets')) response.writeHead(429, { 'retry-after': '7' }).end('slow down');
      else response.writeHead(404).end();
    }).on('upgrade', ({ url, headers }, socket) => {
      if (url!.includes('/absent/'))
        return void socket.end('HTTP/1.1 404 Not Found\r\ncontent-length: 6\r\n\r\nno pod');
      socket.write(
        `HTTP/1.1 101 Switching Protocols\r\nconnection: Upgrade\r\nupgrade: ${headers.upgrade}\r\nx-stream-protocol-version: v4\r\n\r\n`,
      );
      socket.pipe(socket);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const kubeconfig = cluster.plane.writeKubeconfig({
      server: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    });
    const proxy = await startProxy(cluster, migration, 'target', { kubeconfig });
    const request = {
      origin: proxy.url,
      method: 'GET',
      headers: { authorization: proxy.authorization },
    } as const;

    const log = await proxy.agent.request({
      ...request,
      path: '/api/v1/namespaces/a/pods/b/log?follow=true',
    });
    const lines = log.body[Symbol.asyncIterator]();
    expect(String((await lines.next()).value)).toBe('first\n');
    finishLog();
    expect(String((await lines.next()).value)).toBe('last\n');

    for (const [subresource, protocol] of [
      ['exec?command=sh', 'websocket'],
      ['portforward', 'SPDY/3.1'],
    ]) {
      const { socket, headers } = await proxy.agent.upgrade({
        ...request,
        path: `/api/v1/namespaces/a/pods/b/${subresource}`,
        protocol,
      } as never);
      expect(headers).toMatchObject({ upgrade: protocol, 'x-stream-protocol-version': 'v4' });
      socket.write('there and back');
      expect(String(await once(socket, 'data'))).toBe('there and back');
    }
    const asking = { authorization: proxy.authorization, connection: 'Upgrade', upgrade: 'websocket' };
    const [declined] = await once(
      get(`${proxy.url}/api/v1/namespaces/a/pods/absent/exec`, { ca: proxy.ca, headers: asking }),
      'response',
    );
    expect([declined.statusCode, await text(declined)]).toEqual([404, 'no pod']);
    expect(await proxy.http('GET', '/api/v1/secrets')).toMatchObject({
      code: 429,
      text: 'slow down',
      headers: { 'retry-after': '7' },
    });
    expect((await proxy.stop()).code).toBe(0);
  });
});

describe.concurrent('who can use it', () => {
  test('only the holder of its kubeconfig, which only its owner can read', async () => {
    for (const authorization of ['', 'Bearer guess'])
      expect((await target.http('GET', '/version', undefined, { authorization })).code).toBe(401);
    for (const file of [target.kubeconfig, `${target.kubeconfig}.identity`])
      expect(statSync(file).mode & 0o777).toBe(0o600);
  });

  test.each([
    [['--write-kubeconfig=k', '--bind-address=:0'], 'is not on loopback'],
    [[], 'give --write-kubeconfig FILE or --write-service-account FOLDER'],
    [['--write-kubeconfig=k', '--webhook=127.0.0.1:0=https://127.0.0.1:1'], 'give all three'],
    [
      ['--write-kubeconfig=k', '--webhook=9443', '--webhook-cert-file=a', '--webhook-key-file=b'],
      'is not ADDRESS=URL',
    ],
  ])('it refuses to start with %j', async (args, message) => {
    const result = await cluster.cli(['proxy', '-f', 'migration.json', '--side=source', ...args], {
      cwd: source.folder,
    });
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  });

  test("it has its user's rights and namespace, and follows a rotated token", async () => {
    const folder = mkdtempSync(join(cluster.plane.folder, 'rotation-'));
    const tokenFile = join(folder, 'own-token');
    const issue = async (name: string) => {
      await cluster.apply({
        apiVersion: 'v1',
        kind: 'ServiceAccount',
        metadata: { namespace: 'default', name },
      });
      const token = (await cluster.kubectl(['create', 'token', name])).stdout.trim();
      writeFileSync(tokenFile, token);
      return token;
    };
    await cluster.kubectl([
      'create',
      'clusterrole',
      'shadow',
      '--verb=list',
      `--resource=widgets.${GROUP}.shadow.dev`,
    ]);
    await cluster.kubectl([
      'create',
      'clusterrolebinding',
      'shadow',
      '--clusterrole=shadow',
      '--group=system:serviceaccounts:default',
    ]);
    const first = await issue('first');
    const kubeconfig = cluster.plane.writeKubeconfig({ credentials: { tokenFile } });
    await cluster.kubectl([
      'config',
      'set-context',
      '--current',
      '--namespace=operators',
      `--kubeconfig=${kubeconfig}`,
    ]);
    const proxy = await startProxy(cluster, migration, 'target', {
      kubeconfig,
      args: [`--write-service-account=${folder}`],
    });
    expect(parse(readFileSync(proxy.kubeconfig, 'utf8')).contexts[0].context.namespace).toBe('operators');
    expect(readFileSync(join(folder, 'namespace'), 'utf8')).toBe('operators');
    expect((await proxy.kubectl(['auth', 'can-i', 'list', `widgets.${GROUP}`])).stdout).toBe('yes\n');
    expect((await proxy.kubectl(['auth', 'can-i', '--list'])).stdout).toMatch(
      /^widgets.shop.example.com .*\[list\]/m,
    );
    await expect(proxy.client.list(CONFIG_MAPS)).rejects.toMatchObject({ code: 403 });
    expect(proxy.output()).toContain("cannot keep the proxy's Lease in the namespace operators");

    const second = await issue('second');
    await cluster.kubectl(['delete', 'serviceaccount', 'first']);
    await eventually(
      async () => expect((await proxy.kubectl(['auth', 'whoami'])).stdout).toContain('default:second'),
      { intervalMs: 2000 },
    );
    await eventually(() => expect(readFileSync(join(folder, 'token'), 'utf8')).toBe(second));
    for (const token of [first, second]) {
      expect(
        (await proxy.http('GET', pathOf(NEW, 'default'), undefined, { authorization: `Bearer ${token}` }))
          .code,
      ).toBe(200);
    }
    await proxy.stop();
  });

  test('it has probes and metrics', async () => {
    await target.client.list(NEW);
    expect((await fetch(`${target.metricsUrl}/readyz`)).status).toBe(200);
    await eventually(async () =>
      expect(await (await fetch(`${target.metricsUrl}/metrics`)).text()).toMatch(
        /^shadowshift_proxy_requests_total\{verb="list",code="200"\} \d/m,
      ),
    );
  });
});

test("the new release's webhook defaults and validates its own objects, and leaves the marks", async ({
  onTestFinished,
}) => {
  const pair = await makeServingPair(['127.0.0.1'], 1);
  const reviews: string[] = [];
  const webhook = createServer(pair, async (request, response) => {
    reviews.push(await text(request));
    const review = JSON.parse(reviews.at(-1)!);
    const { uid, object } = review.request;
    const patch = btoa(
      JSON.stringify([{ op: 'add', path: '/metadata/annotations', value: { defaulted: 'yes' } }]),
    );
    const answer =
      object.spec.size > 9
        ? { allowed: false, status: { message: 'too big' } }
        : { allowed: true, patchType: 'JSONPatch', patch };
    response
      .setHeader('content-type', 'application/json')
      .end(JSON.stringify({ ...review, request: undefined, response: { uid, ...answer } }));
  });
  await once(webhook.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void webhook.close());
  const folder = mkdtempSync(join(cluster.plane.folder, 'webhook-'));
  const address = `127.0.0.1:${await freePort()}`;
  const proxy = await startProxy(cluster, migration, 'target', {
    args: [
      `--webhook=${address}=https://127.0.0.1:${(webhook.address() as AddressInfo).port}`,
      `--webhook-cert-file=${folder}/cert`,
      `--webhook-key-file=${folder}/key`,
    ],
  });
  for (const [name, content] of Object.entries(pair)) writeFileSync(join(folder, name), content);
  await cluster.createNamespace('admission', { webhook: 'on' });
  await cluster.apply({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: 'widgets' },
    webhooks: [
      {
        name: `widgets.${GROUP}`,
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        namespaceSelector: { matchLabels: { webhook: 'on' } },
        clientConfig: { url: `https://${address}/mutate`, caBundle: btoa(pair.cert) },
        rules: [
          {
            apiGroups: [`${GROUP}.shadow.dev`],
            apiVersions: ['v2'],
            resources: ['widgets'],
            operations: ['CREATE'],
          },
        ],
      },
    ],
  });
  const copy = (size: number) =>
    marked(manifest(SHADOW, 'admission', 'a', {}, { spec: { size } }), 'standby');
  await untilRefused(() => cluster.client.create(SHADOW, copy(10), { dryRun: true }), 'too big');
  expect((await cluster.client.create(SHADOW, copy(1))).metadata.annotations).toEqual({
    ...copy(1).metadata.annotations,
    defaulted: 'yes',
  });
  expect(JSON.parse(reviews.at(-1)!).request).toMatchObject({
    kind: { group: GROUP },
    resource: { group: GROUP },
    object: { apiVersion: NEW.apiVersion },
  });
  expect(reviews.join()).not.toMatch(/shadow\.dev|shadowshift\.dev/);
  await proxy.stop();
});
