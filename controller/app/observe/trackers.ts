import type { Side } from '../../api/app-migration.ts';
import type { Tracker } from '../../api/deploy-tools.ts';
import { trackerKey } from '../../api/deploy-tools.ts';
import { InventoryCache } from '../../deployers/inventory-cache.ts';
import type { Sighting } from '../../deployers/manifests.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Setup } from '../model/setup.ts';

/** The apps' trackers: in one cluster, or with a target cluster in both. */
export class TrackerWatch {
  readonly #caches: Record<Side, InventoryCache>;

  constructor(clients: Record<Side, KubeClient>, { kinds, remote }: Setup, onChange: (app: string) => void) {
    const resources = kinds.map(({ resource }) => resource);
    const Source = new InventoryCache(clients.Source, resources, onChange);
    this.#caches = {
      Source,
      Target: remote ? new InventoryCache(clients.Target, resources, onChange) : Source,
    };
  }

  /** `app` is woken when one of these changes, until it asks for others. */
  async read(app: string, trackers: readonly Tracker[], fresh: boolean): Promise<Sighting[]> {
    const { Source, Target } = this.#caches;
    const here = await Source.read(app, trackers, fresh);
    const there = Target === Source ? here : await Target.read(app, trackers, fresh);
    return trackers.flatMap((tracker) => {
      const [source, target] = [here, there].map((inventories) => inventories.get(trackerKey(tracker)));
      return source && target ? { tracker, Source: source, Target: target } : [];
    });
  }

  stop(): void {
    for (const cache of Object.values(this.#caches)) cache.stop();
  }
}
