import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { useCluster } from '../support/cluster.ts';
import { useController } from '../support/controller.ts';
import { ownerOf } from '../support/widgets.ts';

const cluster = useCluster();
const toy = (name) => fileURLToPath(new URL(`../cases/toy/${name}.yaml`, import.meta.url));
const applyToy = (name) => cluster.apply(readFileSync(toy(name), 'utf8'));

useController(cluster, async () => {
  await applyToy('crds');
  await applyToy('objects');
});

describe('plan', () => {
  test('names every kind of reference, and blocks on an autoscaler that could not scale', async () => {
    const owner = await cluster.get({
      apiVersion: 'old.example.com/v1',
      kind: 'Toy',
      metadata: { name: 'quiet', namespace: 'default' },
    });
    const labels = { 'old.example.com/toy': 'quiet' };
    const containers = [{ name: 'a', image: 'a', args: ['--api-group=old.example.com'] }];
    await cluster.apply({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name: 'quiet', namespace: 'default', ownerReferences: [ownerOf(owner)] },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
    });
    const { code, stdout } = await cluster.cli(['plan', '-f', toy('migration'), '-o', 'json']);
    const { apps, notes } = JSON.parse(stdout);
    const references = (items) =>
      items.filter(({ reason }) => /Reference/.test(reason)).map(({ object, path }) => `${object} ${path}`);
    const of = (name) => apps.find(({ app }) => app === name);
    const autoscaler = 'HorizontalPodAutoscaler.autoscaling default/toy spec.scaleTargetRef.apiVersion';

    expect(references(of('default/toy.user').notes)).toEqual([
      'Toy.new.example.com default/user spec.storeRef',
      autoscaler,
    ]);
    expect(references(of('default/store.s').notes)).toEqual([
      'Pusher.old.example.com default/p spec.storeRef',
    ]);
    expect(references(of('default/toy.quiet').notes).sort()).toEqual([
      'Deployment.apps default/quiet spec.selector.matchLabels["old.example.com/toy"]',
      'Deployment.apps default/quiet spec.template.metadata.labels["old.example.com/toy"]',
      'Deployment.apps default/quiet spec.template.spec.containers[0].args[0]',
    ]);
    expect(notes.map(({ example }) => example)).toContainEqual(
      expect.objectContaining({
        object: 'Ingress.networking.k8s.io default/toy',
        fix: 'use new.example.com/store',
      }),
    );
    expect(apps.filter(({ result }) => result === 'Blocked')).toEqual([of('default/toy.user')]);
    expect(references(of('default/toy.user').findings)).toEqual([autoscaler]);
    expect(code).toBe(1);
  });
});
