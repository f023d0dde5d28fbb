import { MIGRATION_LABEL } from '../api/app-migration.ts';
import { FENCE_RESOURCES } from '../fence/fence.ts';
import type { KubeClient } from '../kube/client.ts';
import { Informer } from '../kube/informer.ts';
import { CRDS } from '../kube/resources.ts';

export type ClusterListener = {
  onCrd: () => void;
  /** One of this Migration's admission policies was edited or deleted. */
  onFence: (migration: string) => void;
};

/** Watches what a Migration depends on in one cluster. Returns how to stop. */
export function watchCluster(client: KubeClient, { onCrd, onFence }: ClusterListener): () => void {
  const informers = FENCE_RESOURCES.map((resource) => {
    const seen = new Map<string, { migration: string; generation: number | undefined }>();
    return new Informer(client, resource, {
      metadataOnly: true,
      labelSelector: MIGRATION_LABEL,
      onUpsert: ({ metadata: { name, labels, generation } }) => {
        const before = seen.get(name);
        seen.set(name, { migration: labels?.[MIGRATION_LABEL] ?? '', generation });
        if (before !== undefined && before.generation !== generation) onFence(before.migration);
      },
      onDelete: ({ name }) => {
        onFence(seen.get(name)?.migration ?? '');
        seen.delete(name);
      },
    });
  });
  informers.push(new Informer(client, CRDS, { metadataOnly: true, onUpsert: onCrd, onDelete: onCrd }));
  for (const informer of informers) informer.start();
  return () => informers.forEach((informer) => informer.stop());
}
