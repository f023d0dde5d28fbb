import type { Side } from '../../api/app-migration.ts';
import type { KubeObject } from '../../api/object.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ChildIndex } from './child-index.ts';
import type { Setup } from '../model/setup.ts';

export type Owners = Record<Side, readonly KubeObject[]>;

/** The children of both sides: one index, or with a target cluster one in each cluster. */
export class ChildIndexes {
  readonly of: Record<Side, ChildIndex>;
  readonly #indexes: ChildIndex[];

  constructor(
    clients: Record<Side, KubeClient>,
    setup: Setup,
    onChange: (child: KubeObject) => void,
    onHealth: () => void,
  ) {
    const index = (client: KubeClient): ChildIndex => {
      const migrating = setup.kinds
        .filter(({ side }) => clients[side] === client)
        .map(({ resource }) => resource);
      return new ChildIndex(client, setup, migrating, onChange, onHealth);
    };
    const local = index(clients.Source);
    this.of = { Source: local, Target: setup.remote ? index(clients.Target) : local };
    this.#indexes = [...new Set(Object.values(this.of))];
  }

  /** Why children may be missing. */
  get problem(): string | undefined {
    return this.of.Source.problem ?? this.of.Target.problem;
  }

  async discover(): Promise<void> {
    await Promise.all(this.#indexes.map((index) => index.discover()));
  }

  stop(): void {
    for (const index of this.#indexes) index.stop();
  }

  cached(owners: Owners): KubeObject[] {
    return this.#indexes.flatMap((index) => index.cached(this.#within(index, owners)));
  }

  async read(how: 'current' | 'scan', owners: Owners): Promise<KubeObject[]> {
    return (await Promise.all(this.#indexes.map((index) => index[how](this.#within(index, owners))))).flat();
  }

  #within(index: ChildIndex, { Source, Target }: Owners): KubeObject[] {
    return [...(index === this.of.Source ? Source : []), ...(index === this.of.Target ? Target : [])];
  }
}
