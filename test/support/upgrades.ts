// Upgrades on a plain control plane: the demo's stand-in node runs the operators and their sidecars.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect } from 'vitest';
import { type KubeObject, objectKey } from '../../controller/api/object.ts';
import { type Upgrade, UPGRADES } from '../../controller/api/upgrade.ts';
import { toYamlStream } from '../../controller/data/yaml.ts';
import { listableResources } from '../../controller/kube/discovery.ts';
import { DEPLOYMENTS } from '../../controller/kube/resources.ts';
import { StandInNode } from '../../controller/tools/demo/node.ts';
import { widgetOf } from '../../controller/tools/demo/script.ts';
import { bundle, OPERATOR_NAME } from '../../controller/tools/demo/vendor/bundle.ts';
import type { Build } from '../../controller/tools/demo/vendor/operator.ts';
import { type Widget, WIDGETS } from '../../controller/tools/demo/vendor/widgets.ts';
import type { Cluster } from './cluster.ts';
import { eventually } from './wait.ts';

const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
export const PATIENT = { timeoutMs: 180_000 };

export function quickPolicy(name: string, waves: object[] = [{ percent: 100 }]) {
  const gates = [{ name: 'ready', expression: 'observed && target.status.ready' }];
  const spec = { waves, gates, gateIntervalSeconds: 1 };
  return { apiVersion: UPGRADES.apiVersion, kind: 'MigrationPolicy', metadata: { name }, spec };
}

/** One vendor's operator, with an API group of its own. Its release 2 adds `spec.tier`. */
export class Vendor {
  readonly api;
  readonly namespace;
  readonly apps;
  /** The versions that release 2 serves. It stores the last, and its operator uses that. */
  nextVersions = ['v1'];

  constructor(
    readonly cluster: Cluster,
    readonly name: string,
  ) {
    this.api = { ...WIDGETS, apiVersion: `${name}.example.com/v1` };
    this.namespace = `${name}-system`;
    this.apps = [`${name}-a`, `${name}-b`];
  }

  image = (tag: string | number) => `${OPERATOR_NAME}-${this.name}:${tag}`;

  versionsOf = (release: 1 | 2) => (release === 1 ? ['v1'] : this.nextVersions);

  apiOf = (release: 1 | 2) => ({
    ...this.api,
    apiVersion: `${this.name}.example.com/${this.versionsOf(release).at(-1)}`,
  });

  manifests(release: 1 | 2, tag: string | number = release): KubeObject[] {
    const text = JSON.stringify(bundle(release, this.namespace, this.image(tag)));
    const tier = release === 2 ? '"tier":{"type":"string"},' : '';
    const [crd, ...others] = JSON.parse(
      text.replaceAll('apps.example.com', `${this.name}.example.com`).replace('"greeting":', `${tier}$&`),
    );
    const names = this.versionsOf(release);
    crd.spec.versions = names.map((name) => ({
      ...crd.spec.versions[0],
      name,
      storage: name === names.at(-1),
    }));
    return [crd, ...others];
  }

  file(manifests: object[], name = 'release'): string {
    const file = join(this.cluster.plane.folder, `${this.name}-${name}.yaml`);
    writeFileSync(file, toYamlStream(manifests as KubeObject[]));
    return file;
  }

  async addApp(app: string) {
    await this.cluster.createNamespace(app);
    await this.cluster.apply({ ...widgetOf(app), apiVersion: this.api.apiVersion });
  }

  upgrade(manifests: object[], ...flags: string[]) {
    const rules = flags.includes('--migration') ? [] : ['--inactive', 'Hide'];
    const policy = flags.includes('--policy') ? [] : ['--policy', 'quick'];
    return this.cli(
      'upgrade',
      '-n',
      this.namespace,
      '-f',
      this.file(manifests),
      '--yes',
      ...rules,
      ...policy,
      ...flags,
    );
  }

  /** A command that takes the Upgrade's name. */
  cli = (command: string, ...args: string[]) => this.cluster.cli([command, this.name, ...args]);

  must = async (result: ReturnType<Vendor['cli']>, code = 0) => {
    const { stdout, stderr, ...rest } = await result;
    expect(rest.code, stdout + stderr).toBe(code);
    return stdout + stderr;
  };

  stored = () => this.cluster.client.get<Upgrade>(UPGRADES, { name: this.name });

  until(stage: string, reason?: string) {
    const status = reason ? { stage, waitingFor: { reason } } : { stage };
    return eventually(async () => {
      const stored = (await this.stored())?.status;
      expect(stored, JSON.stringify(stored?.waitingFor)).toMatchObject(status);
    }, PATIENT);
  }

  widget = (app: string) => this.cluster.client.get<Widget>(this.api, { namespace: app, name: 'web' });

  runsOn(release: number, apps = this.apps) {
    return eventually(async () => {
      for (const app of apps) {
        const { metadata, status } = (await this.widget(app))!;
        expect(status, app).toMatchObject({ release, ready: true, observedGeneration: metadata.generation });
      }
    }, PATIENT);
  }

  /** Every object that bears this vendor's name, by UID, with the marks on it; and what its operator's Pods look like. */
  async snapshot() {
    const { client } = this.cluster;
    const skipped = ['Upgrade', 'ReplicaSet'];
    const kinds = (await listableResources(client)).resources.filter(({ kind }) => !skipped.includes(kind));
    const lists = await Promise.all(kinds.map((kind) => client.list(kind, { metadataOnly: true })));
    const objects = lists
      .flatMap(({ items }) => items)
      .filter((each) => objectKey(each).includes(this.name))
      .filter(({ kind, metadata }) => kind !== 'Pod' || metadata.namespace !== this.namespace)
      .map(({ metadata: { uid, labels, annotations, finalizers, ownerReferences, ...name }, ...type }) => {
        const marks = Object.keys({ ...labels, ...annotations }).filter((key) =>
          /shadowshift|argocd|flux/.test(key),
        );
        return [objectKey({ ...type, metadata: name }), { uid, marks, finalizers, ownerReferences }];
      });
    const operator = await client.get(DEPLOYMENTS, { name: OPERATOR_NAME, namespace: this.namespace });
    return { objects: Object.fromEntries(objects), template: operator!['spec']!['template'] };
  }
}

/** Installs release 1 of each vendor, with its apps. */
export function useVendors(cluster: Cluster, ...names: string[]) {
  const vendors = names.map((name) => new Vendor(cluster, name));
  const registry: Record<string, Build> = {};
  let node: StandInNode;
  beforeAll(async () => {
    for (const vendor of vendors) {
      for (const release of [1, 2] as const)
        registry[vendor.image(release)] = { release, api: vendor.apiOf(release) };
      await cluster.apply(vendor.manifests(1));
      for (const app of vendor.apps) await vendor.addApp(app);
    }
    await cluster.startGarbageCollector();
    node = new StandInNode(cluster.plane, cluster.client, CLI, registry);
    for (const vendor of vendors) await vendor.runsOn(1);
  });
  afterAll(() => node?.stop());
  return {
    vendors,
    cleanedUp: (vendor: Vendor) => node.cleanedUp.filter((key) => key.startsWith(vendor.name)),
  };
}
