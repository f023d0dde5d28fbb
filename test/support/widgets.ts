import type { KubeObject, Resource } from '../../controller/api/object.ts';
import type { Json, JsonObject } from '../../controller/data/json.ts';
import { CONFIG_MAPS } from '../../controller/kube/resources.ts';
import { Apps } from './apps.ts';
import type { Cluster } from './cluster.ts';

const text = { type: 'string' };
const integer = { type: 'integer', format: 'int64' };
const anything = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
const ports = (number: string, more = {}) => ({
  type: 'array',
  items: { type: 'object', properties: { name: text, [number]: integer, ...more } },
});
const SHARED = { image: text, big: integer, notes: anything };

export type CrdOptions = { scope?: 'Namespaced' | 'Cluster'; subresources?: object };

export function crd(resource: Resource, fields: object, { subresources = { status: {} } }: CrdOptions = {}) {
  const [group, version] = resource.apiVersion.split('/');
  const properties = { spec: { type: 'object', properties: fields }, status: anything };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${resource.plural}.${group}` },
    spec: {
      group,
      scope: resource.namespaced ? 'Namespaced' : 'Cluster',
      names: { kind: resource.kind, plural: resource.plural },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources,
          schema: { openAPIV3Schema: { type: 'object', properties } },
        },
      ],
    },
  };
}

export const ownerOf = ({ apiVersion, kind, metadata }: KubeObject) => ({
  apiVersion,
  kind,
  name: metadata.name,
  uid: metadata.uid!,
  controller: true,
  blockOwnerDeletion: true,
});

/** As an operator sees it that watches with the selector `!shadowshift.dev/standby`. */
export const isActive = (object: KubeObject | undefined) =>
  object !== undefined && !object.metadata.labels?.['shadowshift.dev/standby'];

/** One side's Widgets, written as a user would and not as shadowshift's field manager. */
export class Side {
  constructor(
    readonly cluster: Cluster,
    readonly resource: Resource,
  ) {}

  /** `name` is NAMESPACE/NAME, or NAME if the kind is cluster-scoped. */
  nameOf(name: string) {
    const [first, second] = name.split('/');
    return second === undefined ? { name: first! } : { namespace: first, name: second };
  }

  manifest(name: string, spec: JsonObject = {}, metadata: object = {}): KubeObject {
    const { apiVersion, kind } = this.resource;
    return { apiVersion, kind, metadata: { ...this.nameOf(name), ...metadata }, spec };
  }

  async create(name: string, spec?: JsonObject, metadata?: object) {
    const object = this.manifest(name, spec, metadata);
    if (object.metadata.namespace) await this.cluster.createNamespace(object.metadata.namespace);
    return this.cluster.client.create(this.resource, object, { fieldManager: 'test' });
  }

  get(name: string) {
    return this.cluster.client.get(this.resource, this.nameOf(name));
  }

  async spec(name: string) {
    return (await this.get(name))?.['spec'] as JsonObject | undefined;
  }

  patch(name: string, body: Json, subresource?: string) {
    return this.cluster.client.patch(this.resource, this.nameOf(name), body, {
      fieldManager: 'test',
      subresource,
    });
  }

  delete(name: string) {
    return this.cluster.client.delete(this.resource, this.nameOf(name));
  }
}

export const WIDGET_ROUTE = {
  transform: [
    { move: { from: 'spec.size', to: 'spec.replicas' } },
    { move: { from: 'spec.ports[*].num', to: 'spec.ports[*].number' } },
  ],
  acceptDefaults: ['spec.mode', 'spec.ports[*].protocol'],
};

/**
 * A small migration in API groups of its own, so that many can share a cluster. `size` becomes `replicas`,
 * `legacy` exists only in the old API, and `tier` and a defaulted `mode` only in the new one.
 */
export class Widgets extends Apps {
  readonly old: Side;
  readonly new: Side;
  readonly crds: object[];

  constructor(cluster: Cluster, name: string, options: CrdOptions & { scale?: boolean } = {}) {
    super(cluster, name);
    const kind = { kind: 'Widget', plural: 'widgets', namespaced: options.scope !== 'Cluster' };
    this.old = new Side(cluster, { ...kind, apiVersion: `${name}.example.com/v1` });
    this.new = new Side(cluster, { ...kind, apiVersion: `${name}.example.com.shadow.dev/v2` });
    const scaled = (field: string) => ({
      subresources: options.scale
        ? {
            status: {},
            scale: { specReplicasPath: `.spec.${field}`, statusReplicasPath: '.status.replicas' },
          }
        : options.subresources,
    });
    const newFields = {
      ...SHARED,
      replicas: { ...integer, minimum: 0, maximum: 100_000 },
      tier: text,
      mode: { ...text, default: 'auto' },
      ports: ports('number', { protocol: { ...text, default: 'TCP' } }),
    };
    this.crds = [
      crd(this.old.resource, { ...SHARED, size: integer, legacy: text, ports: ports('num') }, scaled('size')),
      crd(this.new.resource, newFields, scaled('replicas')),
    ];
  }

  manifest(spec: object = {}, route: object = {}) {
    const { apiVersion, kind } = this.old.resource;
    return {
      apiVersion: 'shadowshift.dev/v1alpha1',
      kind: 'Migration',
      metadata: { name: this.migration },
      spec: {
        resources: [
          {
            from: { apiVersion, kind },
            to: [{ apiVersion: this.new.resource.apiVersion, ...WIDGET_ROUTE, ...route }],
          },
        ],
        rename: { finalizers: { 'example.com/old': 'example.com/new' } },
        operators: { source: { standby: 'Label' }, target: { standby: 'Label' } },
        handover: { drainSeconds: 0 },
        ...spec,
      },
    };
  }

  /** Creates or edits the Migration, and waits until it runs. */
  async migrate(spec?: object, route?: object) {
    await this.cluster.apply(this.manifest(spec, route));
    await this.migrationIs('Ready');
  }

  /** A ConfigMap that `owner` controls. */
  async addChild(owner: KubeObject, name: string, namespace = owner.metadata.namespace) {
    const metadata = { name, namespace, ownerReferences: [ownerOf(owner)] };
    return this.cluster.client.create(
      CONFIG_MAPS,
      { apiVersion: 'v1', kind: 'ConfigMap', metadata },
      { fieldManager: 'test' },
    );
  }

  /** The UIDs of the child's owners now, provided that it is still the same object. */
  async ownersOf(child: KubeObject) {
    const stored = await this.cluster.get(child);
    return stored?.metadata.uid === child.metadata.uid
      ? stored?.metadata.ownerReferences?.map(({ uid }) => uid)
      : undefined;
  }
}
