import type { Logger } from 'pino';
import type { ConditionUpdate } from '../api/conditions.ts';
import { nextConditions } from '../api/conditions.ts';
import { groupInName } from '../api/custom-resource-definition.ts';
import type { Finding } from '../api/finding.ts';
import type { KubeObject } from '../api/object.ts';
import { groupKind, groupOf, objectKey } from '../api/object.ts';
import type { Registration } from '../api/registration.ts';
import { REGISTRATIONS } from '../api/registration.ts';
import { messageOf } from '../data/errors.ts';
import { digest, equal } from '../data/json.ts';
import type { KubeClient } from '../kube/client.ts';
import { customResources } from '../kube/discovery.ts';
import { isConflict } from '../kube/errors.ts';
import { Informer } from '../kube/informer.ts';
import { inParallel } from '../kube/parallel.ts';
import type { Result } from '../kube/queue.ts';
import { WorkQueue } from '../kube/queue.ts';
import { CRDS } from '../kube/resources.ts';
import { Store } from '../kube/store.ts';
import { Tokens } from '../kube/tokens.ts';
import { KindController } from './kind-controller.ts';
import { verifyTarget } from './verify.ts';

export type FunctionOptions = {
  client: KubeClient;
  log: Logger;
  /** Only Registrations with these labels are run here. Any of them may still veto a cutover. */
  labelSelector?: string;
};
export type Functions = {
  /** Why these standby targets may not be activated, for kinds whose Registration has `verify`. */
  vetoCutover: (targets: KubeObject[]) => Promise<Finding[]>;
  stop(): Promise<void>;
};

type Readiness = Omit<ConditionUpdate, 'type'>;

function seniority({ metadata }: Registration): string {
  return `${metadata.creationTimestamp} ${metadata.name}`;
}

/** Keeps one controller per registered kind. Its queue is keyed by KIND.GROUP. */
class Registrations implements Functions {
  readonly #options: FunctionOptions & { tokens: Tokens };
  readonly #store: Store<Registration>;
  readonly #selected: Store<Registration> | undefined;
  readonly #queue: WorkQueue;
  readonly #controllers = new Map<string, { controller: KindController; settings: string }>();
  #crds: Informer | undefined;

  constructor({ client, log, labelSelector }: FunctionOptions) {
    this.#options = { client, log, tokens: new Tokens(client) };
    this.#queue = new WorkQueue({
      concurrency: 32,
      run: (kind) => this.#reconcile(kind),
      onError: (kind, error) => {
        if (!isConflict(error)) log.warn({ kind, error: messageOf(error) }, 'registration pass failed');
      },
    });
    this.#store = new Store(client, REGISTRATIONS);
    this.#store.subscribe(({ own }) => own || this.#revisit(() => true));
    this.#store.start();
    this.#selected = labelSelector ? new Store(client, REGISTRATIONS, { labelSelector }) : undefined;
    this.#selected?.subscribe(() => this.#revisit(() => true));
    this.#selected?.start();
  }

  vetoCutover = async (targets: KubeObject[]): Promise<Finding[]> => {
    await this.#store.synced().catch(() => undefined);
    const { error } = this.#store;
    if (error) {
      const message = `cannot tell whether a function must verify it: ${error.message}`;
      return targets.slice(0, 1).map((target) => ({ object: objectKey(target), reason: 'Unknown', message }));
    }
    const findings = new Map<KubeObject, Finding[]>();
    const verify = async (target: KubeObject): Promise<void> => {
      const [registration] = this.#claimants(groupKind(target));
      if (registration?.spec.verify)
        findings.set(target, await verifyTarget(registration, this.#options.tokens, target));
    };
    await inParallel(targets, verify, 8);
    return targets.flatMap((target) => findings.get(target) ?? []);
  };

  async stop(): Promise<void> {
    this.#store.stop();
    this.#selected?.stop();
    await this.#queue.stop();
    this.#crds?.stop();
    await Promise.all([...this.#controllers.values()].map(({ controller }) => controller.stop()));
  }

  /** Oldest first: that one is the kind's operator. */
  #claimants(kind: string): Registration[] {
    return [...this.#store.values()]
      .filter(({ spec }) => groupKind(spec.typeRef) === kind)
      .sort((a, b) => (seniority(a) < seniority(b) ? -1 : 1));
  }

  #revisit(wanted: (kind: string) => boolean): void {
    const registered = [...this.#store.values()].map(({ spec }) => groupKind(spec.typeRef));
    for (const kind of [...this.#controllers.keys(), ...registered]) if (wanted(kind)) this.#queue.add(kind);
  }

  /** A CRD may arrive after its Registration, and its schema says which conditions fit. */
  #watchCrds(): void {
    if (this.#crds) return;
    const changed = (crd: string): void => this.#revisit((kind) => groupInName(kind) === groupInName(crd));
    this.#crds = new Informer(this.#options.client, CRDS, {
      metadataOnly: true,
      onUpsert: ({ metadata }) => changed(metadata.name),
      onDelete: ({ name }) => changed(name),
    });
    this.#crds.start();
  }

  async #reconcile(kind: string): Promise<Result> {
    const [owner, ...rivals] = this.#claimants(kind);
    if (owner === undefined || (this.#selected && !this.#selected.get(owner.metadata))) {
      await this.#stopRunner(kind);
      return { type: 'done' };
    }
    this.#watchCrds();
    await this.#report(owner, await this.#run(kind, owner));
    const message = `the Registration ${owner.metadata.name} already has ${kind}; delete one of them`;
    for (const rival of rivals) await this.#report(rival, { isTrue: false, reason: 'Duplicate', message });
    return { type: 'done' };
  }

  async #run(kind: string, { spec }: Registration): Promise<Readiness> {
    const { apiVersion } = spec.typeRef;
    if (groupOf(apiVersion) === groupOf(REGISTRATIONS.apiVersion)) {
      return {
        isTrue: false,
        reason: 'NotServed',
        message: "a function cannot take shadowshift's own kinds",
      };
    }
    const served = await customResources(this.#options.client, apiVersion);
    const resource = served.find((each) => each.kind === spec.typeRef.kind);
    const settings = digest([spec, resource ?? null]);
    if (this.#controllers.get(kind)?.settings !== settings) await this.#stopRunner(kind);
    if (resource === undefined) {
      const message = `no CRD serves ${spec.typeRef.kind} in ${apiVersion}; apply it, or correct spec.typeRef`;
      return { isTrue: false, reason: 'NotServed', message };
    }
    const controller =
      this.#controllers.get(kind)?.controller ??
      new KindController({ ...this.#options, spec, resource, onHealth: () => this.#queue.add(kind) });
    this.#controllers.set(kind, { controller, settings });
    return controller.readiness();
  }

  async #stopRunner(kind: string): Promise<void> {
    await this.#controllers.get(kind)?.controller.stop();
    this.#controllers.delete(kind);
  }

  async #report({ metadata, status: before }: Registration, readiness: Readiness): Promise<void> {
    const { name, generation, resourceVersion } = metadata;
    const conditions = nextConditions(
      before?.conditions,
      [{ type: 'Ready', ...readiness }],
      generation,
      Date.now(),
    );
    const status = { observedGeneration: generation, conditions };
    if (equal(status, before)) return;
    const patch = { metadata: { resourceVersion }, status };
    const { client } = this.#options;
    this.#store.remember(await client.patch(REGISTRATIONS, { name }, patch, { subresource: 'status' }));
  }
}

/** Starts and stops a reconciler for each Registration as they come and go. */
export function startFunctions(options: FunctionOptions): Functions {
  return new Registrations(options);
}
