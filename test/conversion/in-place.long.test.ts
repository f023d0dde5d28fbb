import { randomBytes } from 'node:crypto';
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parseManifests } from '../../controller/data/yaml.ts';
import { CHECKPOINT } from '../../controller/conversion/migrate-storage.ts';
import { convertByWebhook } from '../../controller/kube/conversion.ts';
import { callEndpoint } from '../../controller/kube/endpoint.ts';
import { CRDS } from '../../controller/kube/resources.ts';
import { useCluster } from '../support/cluster.ts';
import { run } from '../support/process.ts';
import { findTool } from '../support/tools.ts';
import { eventually, untilRefused } from '../support/wait.ts';

const EXAMPLE = join(import.meta.dirname, '../../examples/in-place');
const MIGRATION = join(EXAMPLE, 'migration.yaml');
const NAME = 'caches.inplace.example.com';

const resource = (version) => ({
  apiVersion: `inplace.example.com/${version}`,
  kind: 'Cache',
  plural: 'caches',
  namespaced: true,
});
const cache = (version, name, spec?) => ({
  apiVersion: resource(version).apiVersion,
  kind: 'Cache',
  metadata: { name, namespace: 'default' },
  spec,
});

describe.skipIf(!findTool('openssl') && process.env.CI !== 'true')('in place', () => {
  const cluster = useCluster();
  const [crd] = parseManifests(readFileSync(join(EXAMPLE, 'crd.yaml')), 'crd.yaml');
  let folder, webhook, url, caBundle;

  const file = (name) => join(folder, name);
  const read = (version, name) => cluster.client.get(resource(version), { name, namespace: 'default' });
  const edit = (version, name, patch, subresource?) =>
    cluster.client.patch(resource(version), { name, namespace: 'default' }, patch, {
      fieldManager: 'editor',
      subresource,
    });
  const storedVersions = async () => (await cluster.get(crd)).status.storedVersions;

  /** Makes NAME.crt and NAME.key, and gives the certificate as a caBundle. */
  async function certificate(name) {
    const options =
      '-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=webhook -addext subjectAltName=IP:127.0.0.1';
    const made = await run('openssl', [
      'req',
      ...options.split(' '),
      '-out',
      file(`${name}.crt`),
      '-keyout',
      file(`${name}.key`),
    ]);
    expect(made.code, made.stderr).toBe(0);
    return readFileSync(file(`${name}.crt`), 'base64');
  }

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'shadowshift-test-'));
    caBundle = await certificate('tls');
    await cluster.apply(crd);
    const tls = ['--tls-cert-file', file('tls.crt'), '--tls-key-file', file('tls.key')];
    webhook = cluster.startCli([
      'conversion-webhook',
      '-f',
      MIGRATION,
      ...tls,
      '--bind-address',
      '127.0.0.1:0',
    ]);
    [url] = await webhook.waitFor(/https:[^"]+/);
    crd.spec.conversion.webhook.clientConfig = { url, caBundle };
    await cluster.apply(crd);
    await eventually(() => cluster.apply(cache('v2', 'first', {})));
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  test('a v1 object reads as v2, and keeps its dropped fields through an edit there', async () => {
    const ports = [
      { num: 1, comment: 'one' },
      { num: 2, comment: 'two' },
    ];
    await cluster.apply(cache('v1', 'old', { size: 2n ** 53n + 1n, host: 'a', legacy: true, ports }));
    await edit('v1', 'old', { status: { up: true } }, 'status');
    const view = await read('v2', 'old');
    expect(view.spec).toEqual({
      replicas: 2n ** 53n + 1n,
      url: 'redis://a',
      ports: [{ number: 1 }, { number: 2 }],
    });
    expect(view.status).toEqual({ ready: true });

    await edit('v2', 'old', {
      spec: { replicas: 4, url: 'redis://b', ports: [{ number: 3 }, { number: 2 }, { number: 1 }] },
    });
    const back = await read('v1', 'old');
    expect(back.spec).toEqual({ size: 4, host: 'b', legacy: true, ports: [{ num: 3 }, ports[1], ports[0]] });
    expect(back.metadata.annotations).toBeUndefined();
  });

  test('a field that only v2 has survives storage as v1 and an edit there', async () => {
    await cluster.apply(cache('v2', 'new', { replicas: 1, tier: 'gold', url: 'tls://c' }));
    await edit('v1', 'new', { spec: { size: 2 } });
    expect((await read('v2', 'new')).spec).toEqual({ replicas: 2, tier: 'gold', url: 'tls://c' });
  });

  test('server-side apply in one version keeps what only the other has', async () => {
    const applyAs = (version, name, spec) =>
      cluster.client.apply(resource(version), cache(version, name, spec), { fieldManager: 'other' });
    await applyAs('v1', 'new', { size: 2, legacy: true });
    await applyAs('v1', 'new', { size: 2 });
    expect((await read('v2', 'new')).spec).toEqual({ replicas: 2, tier: 'gold', url: 'tls://c' });
    await applyAs('v2', 'old', { tier: 'gold' });
    await applyAs('v2', 'old', { replicas: 4 });
    expect((await read('v2', 'old')).spec.tier).toBeUndefined();
    expect((await read('v1', 'old')).spec).toMatchObject({ size: 4, legacy: true });
  });

  test("it answers shadowshift's own ConversionReview client, and says what it cannot convert", async () => {
    const call = (version) => ({
      id: '',
      webhook: { url, caBundle, timeoutSeconds: 30, maxReplyBytes: 10_000 },
      desiredAPIVersion: resource(version).apiVersion,
      object: cache('v1', 'x', { size: 1 }),
    });
    expect(await convertByWebhook(call('v2'))).toEqual(cache('v2', 'x', { replicas: 1 }));
    await expect(convertByWebhook(call('v9'))).rejects.toThrow(/did not convert .* no rule leads from Cache/);
    await expect(
      callEndpoint({ url, caBundle, body: { a: 1 }, timeoutMs: 30_000, maxReplyBytes: 1000 }),
    ).rejects.toThrow(/400: expected a ConversionReview/);
  });

  test('dropped data that is too large to travel troubles only its own object', async () => {
    const ports = (comment) => [{ num: 1, comment }];
    const noise = randomBytes(300_000).toString('base64');
    const create = (name, comment) =>
      cluster.client.create(resource('v1'), cache('v1', name, { ports: ports(comment) }));
    const made = [await create('huge', noise), await create('long', 'x'.repeat(300_000))];
    expect((await cluster.client.list(resource('v2'))).items).toHaveLength(5);
    await webhook.waitFor(/default\/huge.*do not fit in the 256 KiB/);

    await edit('v2', 'long', { spec: { replicas: 2 } });
    expect((await read('v1', 'long')).spec.ports[0].comment).toHaveLength(300_000);
    await expect(edit('v2', 'huge', { spec: { replicas: 2 } })).rejects.toThrow(
      /would lose .* write through v1/,
    );
    expect((await edit('v1', 'huge', { spec: { size: 2 } })).spec.ports[0].comment === noise).toBe(true);

    const checked = await cluster.cli(['conversion-webhook', '-f', MIGRATION, '--check']);
    expect(checked.stdout).toMatch(/default\/huge.*do not fit/);
    expect(checked.stdout).not.toContain('default/long');
    expect(checked.code).toBe(1);
    for (const { metadata } of made)
      await cluster.client.delete(resource('v1'), { ...metadata, resourceVersion: undefined });
  });

  describe('migrate-storage', () => {
    const migrate = (...flags) => cluster.cli(['migrate-storage', NAME, ...flags]);
    const child = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'child', namespace: 'default' } };

    beforeAll(async () => {
      const [owner] = await cluster.apply(
        cache('v1', 'owned', { size: 1, host: 'h', ports: [{ num: 1 }, { num: 2 }] }),
      );
      await cluster.client.apply(
        resource('v1'),
        { ...cache('v1', 'owned'), status: { up: true } },
        { fieldManager: 'operator', subresource: 'status' },
      );
      const ownerReferences = [
        { apiVersion: owner.apiVersion, kind: 'Cache', name: 'owned', uid: owner.metadata.uid },
      ];
      await cluster.apply({ ...child, metadata: { ...child.metadata, ownerReferences } });
      for (const version of crd.spec.versions) version.storage = version.name === 'v2';
      await cluster.apply(crd);
    });

    test('without the rules it stops at moved fields, and leaves storedVersions alone', async () => {
      const { code, stderr } = await migrate();
      expect(stderr).toMatch(/default\/owned: v2 has no .*spec\.ports\[0\]\.num.*give -f MIGRATION\.yaml/);
      expect(code).toBe(1);
      expect(await storedVersions()).toEqual(['v1', 'v2']);
    });

    test('it erases a field that the storage version lacks only if told to, and keeps the other owners', async () => {
      const names = { kind: 'Queue', plural: 'queues' };
      const version = (name, storage, properties) => ({
        name,
        storage,
        served: true,
        schema: { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties } } } },
      });
      const number = { type: 'integer' };
      const define = (isNew) =>
        cluster.apply({
          ...crd,
          metadata: { name: 'queues.inplace.example.com' },
          spec: {
            group: crd.spec.group,
            scope: 'Cluster',
            names,
            versions: [version('v1', !isNew, { a: number, b: number }), version('v2', isNew, { a: number })],
          },
        });
      await define(false);
      const [queue] = await cluster.apply({
        apiVersion: resource('v1').apiVersion,
        kind: 'Queue',
        metadata: { name: 'q' },
        spec: { a: 1, b: 2 },
      });
      await define(true);
      const route = { apiVersion: resource('v2').apiVersion, transform: [{ drop: 'spec.b' }] };
      const [rules] = parseManifests(readFileSync(MIGRATION), 'migration.yaml');
      rules.spec.resources = [{ from: { apiVersion: queue.apiVersion, kind: 'Queue' }, to: [route] }];
      for (const flags of [['--disown-moved'], ['-f', '-']]) {
        const args = ['migrate-storage', 'queues.inplace.example.com', ...flags];
        const refused = await cluster.cli(args, { input: JSON.stringify(rules) });
        expect(refused.stderr).toMatch(
          /Queue\S* q: storing it as v2 would erase spec\.b; .*--discard spec\.b/,
        );
        expect(refused.code).toBe(1);
        expect((await cluster.get(queue)).spec).toEqual({ a: 1, b: 2 });
      }
      const { stdout, stderr } = await cluster.cli([
        'migrate-storage',
        'queues.inplace.example.com',
        '--disown-moved',
        '--discard=spec.b',
      ]);
      expect(stdout, stderr).toMatch(/1 object stored as v2[^]*Removed v1 from storedVersions/);
      const entries = (await cluster.get(queue)).metadata.managedFields;
      expect(entries.map(({ manager, apiVersion, fieldsV1 }) => [manager, apiVersion, fieldsV1])).toEqual([
        ['test', resource('v2').apiVersion, { 'f:spec': { 'f:a': {} } }],
      ]);
    });

    test('a kind that it may not search for ownerReferences stops it, and the next run resumes', async () => {
      const rules = [
        { apiGroups: ['inplace.example.com', 'apiextensions.k8s.io'], resources: ['*'], verbs: ['*'] },
      ];
      const [apiVersion, metadata] = ['rbac.authorization.k8s.io/v1', { name: 'narrow' }];
      await cluster.apply([
        { apiVersion, kind: 'ClusterRole', metadata, rules },
        {
          apiVersion,
          kind: 'ClusterRoleBinding',
          metadata,
          roleRef: { kind: 'ClusterRole', name: 'narrow' },
          subjects: [{ kind: 'User', name: 'narrow' }],
        },
      ]);
      await eventually(async () =>
        expect((await migrate('-f', MIGRATION, '--as', 'narrow')).stderr).toMatch(/unchanged[^]*configmaps/),
      );
      expect(await storedVersions()).toEqual(['v1', 'v2']);
      expect((await cluster.get(crd)).metadata.annotations[CHECKPOINT]).toMatch(/ default\/owned$/);

      const { stdout, stderr } = await migrate('-f', MIGRATION, '-o', 'json');
      expect(stdout, stderr).not.toBe('');
      expect(JSON.parse(stdout)).toMatchObject({
        objects: 4,
        resumed: 4,
        ownerReferences: 1,
        removedVersions: ['v1'],
      });
      expect(await storedVersions()).toEqual(['v2']);
      expect((await cluster.get(crd)).metadata.annotations?.[CHECKPOINT]).toBeUndefined();
      expect((await cluster.get(child)).metadata.ownerReferences[0].apiVersion).toBe(
        'inplace.example.com/v2',
      );
    });

    test('afterwards v1 and the webhook can go, and managers still own their fields', async () => {
      const spec = { versions: [crd.spec.versions[1]], conversion: { strategy: 'None', webhook: null } };
      await cluster.client.patch(CRDS, { name: NAME }, { spec });
      await untilRefused(() => read('v1', 'old'));
      const { items } = await cluster.client.list(resource('v2'));
      expect(items.map((item) => item.spec.replicas)).toEqual([undefined, 2, 4, 1]);

      const { managedFields } = items[3].metadata;
      expect(managedFields.find(({ manager }) => manager === 'operator')).toMatchObject({
        subresource: 'status',
        fieldsV1: { 'f:status': { 'f:ready': {} } },
      });
      // Only the owner of a field removes it by leaving it out. The url was computed from the host.
      expect(items[3].spec.url).toBe('redis://h');
      const [applied] = await cluster.apply(cache('v2', 'owned', { ports: [{ number: 2 }] }));
      expect(applied.spec).toEqual({ ports: [{ number: 2 }] });
    });
  });

  test('a new certificate is served without a restart, and a broken one is passed over', async () => {
    const greet = (trusted) =>
      callEndpoint({ url, caBundle: trusted, timeoutMs: 30_000, maxReplyBytes: 1000 });
    const next = await certificate('next');
    writeFileSync(file('tls.crt'), 'half written');
    await webhook.waitFor(/keeping the old certificate/);
    await expect(greet(caBundle)).rejects.toThrow(/answered 405/);
    await expect(greet(next)).rejects.toThrow(/certificate/);
    for (const ending of ['crt', 'key']) copyFileSync(file(`next.${ending}`), file(`tls.${ending}`));
    await untilRefused(() => greet(next), /answered 405/);
    expect((await webhook.stop()).code).toBe(0);
  });
});
