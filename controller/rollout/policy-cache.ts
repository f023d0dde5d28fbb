import type { StringMap } from '../api/object.ts';
import type { MigrationPolicy } from '../api/policy.ts';
import { MIGRATION_POLICIES } from '../api/policy.ts';
import { UserError } from '../data/errors.ts';
import type { KubeClient } from '../kube/client.ts';
import { Informer } from '../kube/informer.ts';
import { NAMESPACES } from '../kube/resources.ts';
import { Store } from '../kube/store.ts';

async function current(cache: Pick<Informer, 'synced' | 'error'>, what: string): Promise<void> {
  await cache.synced().catch(() => undefined);
  if (cache.error) throw new UserError(`cannot read ${what}: ${cache.error.message}`);
}

/** Policies and namespace labels. Neither is watched until a Migration needs it. */
export class PolicyCache {
  readonly #client: KubeClient;
  readonly #onChange: () => void;
  readonly #labels = new Map<string, StringMap>();
  #policies: Store<MigrationPolicy> | undefined;
  #namespaces: Informer | undefined;

  constructor(client: KubeClient, onChange: () => void) {
    this.#client = client;
    this.#onChange = onChange;
  }

  async policy(name: string): Promise<MigrationPolicy | undefined> {
    if (this.#policies === undefined) {
      this.#policies = new Store(this.#client, MIGRATION_POLICIES);
      this.#policies.subscribe(this.#onChange);
      this.#policies.start();
    }
    await current(this.#policies, 'MigrationPolicies');
    return this.#policies.get({ name });
  }

  async namespacesFor(policy: MigrationPolicy): Promise<ReadonlyMap<string, StringMap> | undefined> {
    if (!policy.spec.waves.some((wave) => wave.selector)) return undefined;
    if (this.#namespaces === undefined) {
      this.#namespaces = new Informer(this.#client, NAMESPACES, {
        metadataOnly: true,
        onUpsert: ({ metadata }) => {
          this.#labels.set(metadata.name, metadata.labels ?? {});
          this.#onChange();
        },
        onDelete: ({ name }) => void this.#labels.delete(name),
      });
      this.#namespaces.start();
    }
    await current(this.#namespaces, 'namespaces');
    return this.#labels;
  }

  stop(): void {
    this.#policies?.stop();
    this.#namespaces?.stop();
  }
}
