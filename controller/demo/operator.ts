import { STANDBY_LABEL } from '../api/marks.ts';
import type { KubeObject, ObjectName, Resource } from '../api/object.ts';
import { isTerminating } from '../api/object.ts';
import type { JsonObject } from '../data/json.ts';
import { equal } from '../data/json.ts';
import type { KubeClient } from '../kube/client.ts';
import { Informer } from '../kube/informer.ts';
import { type Result, WorkQueue } from '../kube/queue.ts';
import { CONFIG_MAPS } from '../kube/resources.ts';
import type { NewSpec, OldSpec, Widget } from './widgets.ts';
import { WIDGET_FINALIZER, widgetsAt } from './widgets.ts';

export const DEPLOYMENTS: Resource = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  plural: 'deployments',
  namespaced: true,
};

type Workload = { image: string; replicas: number; greeting: string };
/** What a Widget asks for, or why this operator cannot run it. */
type Interpret<Spec> = (spec: Spec) => Workload | { problem: string };

/**
 * Keeps a Deployment and a ConfigMap for each Widget. All it does for shadowshift is to leave
 * Widgets with the standby label alone.
 */
export class WidgetOperator<Spec extends JsonObject = JsonObject> {
  /** The Widgets whose deletion it has handled. A real operator would have dropped a database. */
  readonly cleanedUp: string[] = [];
  private readonly client: KubeClient;
  private readonly widgets: Resource;
  private readonly interpret: Interpret<Spec>;
  private readonly queue: WorkQueue;
  private readonly informer: Informer;

  constructor(client: KubeClient, apiVersion: string, interpret: Interpret<Spec>) {
    this.client = client;
    this.widgets = widgetsAt(apiVersion);
    this.interpret = interpret;
    // Conflicts and the fence's refusals are routine during a handover, and the queue tries again.
    this.queue = new WorkQueue({ concurrency: 2, run: (key) => this.reconcile(key), onError: () => {} });
    this.informer = new Informer(client, this.widgets, {
      labelSelector: `!${STANDBY_LABEL}`,
      onUpsert: ({ metadata }) => this.queue.add(`${metadata.namespace}/${metadata.name}`),
      onDelete: () => {},
    });
    this.informer.start();
  }

  stop(): Promise<void> {
    this.informer.stop();
    return this.queue.stop();
  }

  private async reconcile(key: string): Promise<Result> {
    const [namespace, name = ''] = key.split('/');
    const widget = await this.client.get<Widget<Spec>>(this.widgets, { namespace, name });
    if (widget === undefined || widget.metadata.labels?.[STANDBY_LABEL] !== undefined)
      return { type: 'done' };

    const finalizers = widget.metadata.finalizers ?? [];
    const hasFinalizer = finalizers.includes(WIDGET_FINALIZER);
    if (isTerminating(widget)) {
      if (!hasFinalizer) return { type: 'done' };
      this.cleanedUp.push(key);
      await this.write(widget, { finalizers: finalizers.filter((entry) => entry !== WIDGET_FINALIZER) });
    } else if (!hasFinalizer) {
      // The watch brings this write back, and with it the next pass.
      await this.write(widget, { finalizers: [...finalizers, WIDGET_FINALIZER] });
    } else {
      const wanted = this.interpret(widget.spec);
      if (!('problem' in wanted)) await this.ensureChildren(widget, wanted);
      const status = {
        observedGeneration: widget.metadata.generation,
        ready: !('problem' in wanted),
        servedBy: this.widgets.apiVersion,
        problem: 'problem' in wanted ? wanted.problem : undefined,
      };
      if (!equal(status, widget.status))
        await this.write(widget, {}, { ...status, problem: status.problem ?? null });
    }
    return { type: 'done' };
  }

  private write(widget: Widget<Spec>, metadata: JsonObject, status?: JsonObject): Promise<KubeObject> {
    const body = { metadata: { ...metadata, resourceVersion: widget.metadata.resourceVersion }, status };
    const options = { fieldManager: 'widget-operator', subresource: status && 'status' };
    return this.client.patch(this.widgets, widget.metadata, body, options);
  }

  private async ensureChildren(widget: Widget<Spec>, { image, replicas, greeting }: Workload): Promise<void> {
    const labels = { app: widget.metadata.name };
    const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image }] } };
    await this.ensureChild(widget, CONFIG_MAPS, { data: { greeting } });
    await this.ensureChild(widget, DEPLOYMENTS, {
      spec: { replicas, selector: { matchLabels: labels }, template },
    });
  }

  private async ensureChild(widget: Widget<Spec>, resource: Resource, content: JsonObject): Promise<void> {
    const { name, namespace, uid = '' } = widget.metadata;
    const place: ObjectName = { name, namespace };
    const child = { apiVersion: resource.apiVersion, kind: resource.kind, metadata: place, ...content };
    const options = { fieldManager: 'widget-operator' };
    const existing = await this.client.get(resource, place);
    if (existing === undefined) {
      const ownerReferences = [
        { apiVersion: widget.apiVersion, kind: widget.kind, name, uid, controller: true },
      ];
      await this.client.create(resource, { ...child, metadata: { ...place, ownerReferences } }, options);
    } else if (existing.metadata.ownerReferences?.some((owner) => owner.uid === uid)) {
      await this.client.apply(resource, child, options);
    } else {
      throw new Error(`${resource.kind} ${namespace}/${name} has another owner`);
    }
  }
}

export function startOldOperator(client: KubeClient, apiVersion: string): WidgetOperator<OldSpec> {
  return new WidgetOperator(client, apiVersion, ({ image, size, greeting }) => ({
    image,
    replicas: size,
    greeting,
  }));
}

/** `unsupportedCache` gives it a regression, for a gate to catch. */
export function startNewOperator(
  client: KubeClient,
  apiVersion: string,
  unsupportedCache?: string,
): WidgetOperator<NewSpec> {
  return new WidgetOperator(client, apiVersion, ({ image, replicas, page, cache }) =>
    cache !== undefined && cache === unsupportedCache
      ? { problem: `the cache ${cache} is not supported` }
      : { image, replicas, greeting: page.greeting },
  );
}
