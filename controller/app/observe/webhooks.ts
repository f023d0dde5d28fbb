import type { Side } from '../../api/app-migration.ts';
import { equal } from '../../data/json.ts';
import type { KubeClient } from '../../kube/client.ts';
import { whoAmI } from '../../kube/identity.ts';
import { WEBHOOK_CONFIGURATIONS } from '../../kube/resources.ts';
import { Store } from '../../kube/store.ts';
import type { Setup } from '../model/setup.ts';
import type { Webhook } from '../model/webhooks.ts';
import { webhooksOf } from '../model/webhooks.ts';

// Webhooks only serve warnings and explanations, so a user who may not read them goes without.

export async function readWebhooks(client: KubeClient, { kinds }: Setup): Promise<Webhook[]> {
  const username = await whoAmI(client);
  const lists = await Promise.allSettled(WEBHOOK_CONFIGURATIONS.map((resource) => client.list(resource)));
  return lists
    .flatMap((list) => (list.status === 'fulfilled' ? list.value.items : []))
    .flatMap((each) => webhooksOf(each, kinds, username));
}

/** The admission webhooks of the targets' cluster, kept current. */
export class WebhookWatch {
  all: readonly Webhook[] = [];
  readonly #client: KubeClient;
  readonly #stores: Store[];

  constructor(clients: Record<Side, KubeClient>) {
    this.#client = clients.Target;
    this.#stores = WEBHOOK_CONFIGURATIONS.map((resource) => new Store(clients.Target, resource));
  }

  /** `onChange` is called when those that a rollback depends on have changed. */
  async start({ kinds }: Setup, onChange: () => void): Promise<void> {
    for (const store of this.#stores) store.start();
    const [username] = await Promise.all([
      whoAmI(this.#client),
      Promise.allSettled(this.#stores.map((store) => store.synced())),
    ]);
    const blocking = (): Webhook[] => this.all.filter(({ blocksRollback }) => blocksRollback);
    const read = (): void => {
      const before = blocking();
      this.all = this.#stores
        .flatMap((store) => [...store.values()])
        .flatMap((each) => webhooksOf(each, kinds, username));
      if (!equal(before, blocking())) onChange();
    };
    for (const store of this.#stores) store.subscribe(read);
    read();
  }

  stop(): void {
    for (const store of this.#stores) store.stop();
  }
}
