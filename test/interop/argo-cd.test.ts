import { beforeAll, expect, test } from 'vitest';
import { ArgoApplication, startArgoCd } from '../support/argo-cd.ts';
import { useCluster } from '../support/cluster.ts';

const cluster = useCluster();
beforeAll(() => startArgoCd(cluster));

test('Argo CD applies what is in Git, and prunes what has left it', async () => {
  const application = new ArgoApplication(cluster, await cluster.createNamespace('plain'));
  const map = (name: string) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name, namespace: 'plain' },
  });
  await application.deploy([map('a')]);
  expect(await cluster.get(map('a'))).toBeDefined();
  await application.deploy([map('b')]);
  expect(await cluster.get(map('a'))).toBeUndefined();
});
