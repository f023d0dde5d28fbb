import type { StringMap } from '../api/object.ts';
import type { MigrationPolicy } from '../api/policy.ts';
import { MIGRATION_POLICIES } from '../api/policy.ts';
import { UserError } from '../data/errors.ts';
import type { KubeClient } from '../kube/client.ts';
import { Store } from '../kube/store.ts';

function requireCurrent({ error }: Pick<Store, 'error'>, what: string): void {
  if (error) throw new UserError(`cannot read ${what}: ${error.message}`);
}

/** Policies, which are not watched until a Migration names one, and the labels that their waves select by. */
export class PolicyCache {
  readonly #policies: Store<MigrationPolicy>;
  readonly #namespaces: Store;
  readonly #labels = new Map<string, StringMap>();
  readonly #unsubscribe: () => void;
  #started = false;

  constructor(client: KubeClient, namespaces: Store, onChange: () => void) {
    this.#policies = new Store(client, MIGRATION_POLICIES);
    this.#policies.subscribe(onChange);
    this.#namespaces = namespaces;
    for (const { metadata } of namespaces.values()) this.#labels.set(metadata.name, metadata.labels ?? {});
    this.#unsubscribe = namespaces.subscribe(({ name: { name }, object }) => {
      if (object) this.#labels.set(name, object.metadata.labels ?? {});
      else this.#labels.delete(name);
      onChange();
    });
  }

  async policy(name: string): Promise<MigrationPolicy | undefined> {
    if (!this.#started) this.#policies.start();
    this.#started = true;
    await this.#policies.synced().catch(() => undefined);
    requireCurrent(this.#policies, 'MigrationPolicies');
    return this.#policies.get({ name });
  }

  namespacesFor(policy: MigrationPolicy): ReadonlyMap<string, StringMap> | undefined {
    if (!policy.spec.waves.some((wave) => wave.selector)) return undefined;
    requireCurrent(this.#namespaces, 'namespaces');
    return this.#labels;
  }

  stop(): void {
    this.#unsubscribe();
    this.#policies.stop();
  }
}
