import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { KubeObject } from '../../controller/api/object.ts';
import { groupOf } from '../../controller/api/object.ts';
import type { JsonObject } from '../../controller/data/json.ts';
import { toYamlStream } from '../../controller/data/yaml.ts';
import { KUSTOMIZATIONS } from '../../controller/deployers/flux.ts';
import type { Cluster } from './cluster.ts';
import { run } from './process.ts';
import { pinnedProgram } from './programs.ts';
import { eventually } from './wait.ts';
import { crd, type Widgets } from './widgets.ts';

/** One team's deploy tool. Both functions resolve when the tool is done, with its error if it failed. */
export type DeployTool = {
  deploy(objects: KubeObject[]): Promise<string | undefined>;
  uninstall(): Promise<string | undefined>;
};

export function helm(
  cluster: Cluster,
  release: 'helm-3' | 'helm-4',
  namespace: string,
  flags: string[] = [],
) {
  const home = mkdtempSync(join(cluster.plane.folder, 'helm-'));
  const env = {
    KUBECONFIG: cluster.kubeconfig,
    HELM_CACHE_HOME: home,
    HELM_CONFIG_HOME: home,
    HELM_DATA_HOME: home,
    KUBECACHEDIR: join(cluster.plane.folder, 'helm-cache'),
  };
  const command = async (...args: string[]) => {
    const { code, stderr } = await run(await pinnedProgram(release), [...args, '-n', namespace], { env });
    return code === 0 ? undefined : stderr;
  };
  mkdirSync(join(home, 'chart/templates'), { recursive: true });
  writeFileSync(join(home, 'chart/Chart.yaml'), 'apiVersion: v2\nname: web\nversion: 1.0.0\n');
  return {
    deploy(objects) {
      writeFileSync(join(home, 'chart/templates/web.yaml'), toYamlStream(objects));
      return command('upgrade', '--install', 'web', join(home, 'chart'), ...flags);
    },
    uninstall: () => command('uninstall', 'web'),
  } satisfies DeployTool;
}

export const KUSTOMIZATION_CRD = crd(KUSTOMIZATIONS, { prune: { type: 'boolean' } });

/**
 * Does what Flux's kustomize-controller does in one reconcile: labels the objects, applies them server-side with
 * force, and only then deletes what has left its inventory, unless that has opted out. It never comes back to those.
 */
export function fluxLoop({ cluster, old, new: next }: Widgets, namespace: string): DeployTool {
  const { client } = cluster;
  const prefix = 'kustomize.toolkit.fluxcd.io';
  const labels = { [`${prefix}/name`]: 'web', [`${prefix}/namespace`]: namespace };
  const options = { fieldManager: 'kustomize-controller' };
  const name = { name: 'web', namespace };
  const resourceOf = ({ apiVersion }: KubeObject) =>
    (apiVersion === old.resource.apiVersion ? old : next).resource;
  const idOf = ({ apiVersion, kind, metadata }: KubeObject) =>
    [metadata.namespace, metadata.name, groupOf(apiVersion), kind].join('_');
  let inventory: KubeObject[] = [];
  async function prune(stale: KubeObject[]) {
    for (const object of stale) {
      const stored = await cluster.get(object);
      if (stored && stored.metadata.annotations?.[`${prefix}/prune`] !== 'disabled')
        await client.delete(resourceOf(object), object.metadata);
    }
  }
  async function reconcile(objects: KubeObject[]) {
    const { apiVersion, kind } = KUSTOMIZATIONS;
    await cluster.apply({ apiVersion, kind, metadata: name, spec: { prune: true } });
    for (const object of objects) {
      const metadata = { ...object.metadata, labels: { ...object.metadata.labels, ...labels } };
      await client.apply(resourceOf(object), { ...object, metadata }, options);
    }
    await prune(inventory.filter((earlier) => !objects.map(idOf).includes(idOf(earlier))));
    inventory = objects;
    const status = { inventory: { entries: objects.map((object) => ({ id: idOf(object), v: 'v1' })) } };
    await client.patch(KUSTOMIZATIONS, name, { status }, { ...options, subresource: 'status' });
  }
  const errorOf = (work: Promise<unknown>) => work.then(() => undefined, String);
  return {
    deploy: (objects) => errorOf(reconcile(objects)),
    uninstall: () => errorOf(prune(inventory).then(() => client.delete(KUSTOMIZATIONS, name))),
  };
}

export type Api = 'old' | 'new';

/** One Widget with a child, in a namespace of its own, that a tool deploys. */
export class DeployedApp {
  child!: KubeObject;
  readonly object: string;

  constructor(
    readonly widgets: Widgets,
    readonly name: string,
    readonly tool: DeployTool,
    readonly metadata: object = {},
  ) {
    this.object = `${name}/web`;
  }

  /** Deploys size 1 on the old API, and waits until the app is mirrored. */
  async start() {
    await this.widgets.cluster.createNamespace(this.name);
    await this.deploy('old', 1);
    this.child = await this.widgets.addChild((await this.widgets.old.get(this.object))!, 'data');
    await this.widgets.until(this.name, { phase: 'Verified', children: 1 });
    return this;
  }

  manifest(api: Api, size: number, more: JsonObject = {}) {
    const spec = { [api === 'old' ? 'size' : 'replicas']: size, image: 'web', ...more };
    return this.widgets[api].manifest(this.object, spec, this.metadata);
  }

  async deploy(api: Api, size: number, more?: JsonObject) {
    expect(await this.tool.deploy([this.manifest(api, size, more)])).toBeUndefined();
  }

  cli(command: string, ...flags: string[]) {
    return this.widgets.cluster.cli([command, this.widgets.migration, this.name, ...flags]);
  }

  async size(api: Api) {
    return (await this.widgets[api].spec(this.object))?.[api === 'old' ? 'size' : 'replicas'];
  }

  /** The child is still the same object, and belongs to the Widget on `api`, which is not being deleted. */
  async keepsChild(api: Api) {
    const owner = (await this.widgets[api].get(this.object))?.metadata;
    expect(owner?.deletionTimestamp).toBeUndefined();
    expect(await this.widgets.ownersOf(this.child), `the child of ${this.name}`).toEqual([owner?.uid]);
  }

  async runs(api: Api, size: number) {
    await eventually(async () => expect(await this.size(api), `${this.name} on the ${api} API`).toBe(size));
    await this.widgets.until(this.name, { findingCount: 0 });
    await this.keepsChild(api);
  }

  names(manifests: string) {
    return this.widgets.until(this.name, { manifests });
  }

  /** Waits until the `Deployed` condition has this reason, and gives its message. */
  reports(reason: string) {
    return eventually(async () => {
      const condition = await this.widgets.condition(this.name, 'Deployed');
      expect(condition, this.name).toMatchObject({ reason });
      return condition!.message;
    });
  }

  isGone() {
    return eventually(async () => {
      const { old, new: next, cluster } = this.widgets;
      const left = [await old.get(this.object), await next.get(this.object), await cluster.get(this.child)];
      expect(left.map((each) => each?.metadata)).toEqual([undefined, undefined, undefined]);
    });
  }
}
