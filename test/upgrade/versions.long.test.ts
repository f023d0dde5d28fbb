// Upgrades to a release that has other versions of the API.
import { expect, test } from 'vitest';
import { awaitCrds } from '../../controller/kube/install.ts';
import { CONFIG_MAPS } from '../../controller/kube/resources.ts';
import { widgetOf } from '../../controller/tools/demo/script.ts';
import { useCluster } from '../support/cluster.ts';
import { useController } from '../support/controller.ts';
import { startChartWebhook } from '../support/conversion-webhook.ts';
import { useTool } from '../support/tools.ts';
import { PATIENT, quickPolicy, useVendors, type Vendor } from '../support/upgrades.ts';
import { eventually } from '../support/wait.ts';

const cluster = useCluster();
const helm = useTool('helm');
const { vendors, cleanedUp } = useVendors(cluster, 'adds', 'drops', 'aged');
const [adds, drops, aged] = vendors as [Vendor, Vendor, Vendor];
adds.nextVersions = ['v1', 'v2'];
drops.nextVersions = ['v2'];
useController(cluster, () => cluster.apply(quickPolicy('quick')));

/** A team's deploy to every app, which has to reach the app's child through whichever operator runs it. */
async function deploy(vendor: Vendor, greeting: string, { apiVersion } = vendor.api) {
  for (const app of vendor.apps) {
    const widget = widgetOf(app);
    await eventually(() => cluster.apply({ ...widget, apiVersion, spec: { ...widget.spec, greeting } }));
    await eventually(async () => {
      const child = await cluster.client.get(CONFIG_MAPS, { namespace: app, name: 'web' });
      expect(child!['data']).toEqual({ greeting });
    }, PATIENT);
  }
}

/** Without Kubernetes' own APIServices, and the apps' Pods, which may still be on their way at the start. */
async function identities(vendor: Vendor) {
  const objects = Object.entries((await vendor.snapshot()).objects).filter(
    ([key]) => !/^(Pod|APIService)\b/.test(key),
  );
  return Object.fromEntries(
    objects.map(([key, { uid, marks, finalizers }]) => [key, { uid, marks, finalizers }]),
  );
}

async function toCanary(vendor: Vendor) {
  const sidecar = ['--image', 'registry.example.com/shadowshift:test'];
  const output = await vendor.must(vendor.upgrade(vendor.manifests(2), ...sidecar, '--wait'));
  await vendor.runsOn(2);
  await deploy(vendor, 'on the canary');
  return output;
}

test.concurrent('a release that adds a version, and whose operator leaves the old one', async () => {
  const { must, cli } = adds;
  const before = await identities(adds);
  expect(await toCanary(adds)).not.toContain('run shadowshift upgrade again');
  await must(cli('promote', '--yes'));
  await deploy(adds, 'promoted');
  await cluster.apply(adds.manifests(2));
  await must(cli('status', '--wait'));
  await deploy(adds, 'home');
  await adds.runsOn(2);
  expect(await identities(adds)).toEqual(before);
  expect(cleanedUp(adds)).toEqual([]);
});

test.concurrent('the verdict names a stored version and a kind that the new release lacks', async () => {
  const crd = aged.manifests(1)[0]!;
  const [version] = crd['spec']!['versions'];
  const storing = (stored: string) => {
    const versions = ['v1alpha1', 'v1'].map((name) => ({ ...version, name, storage: name === stored }));
    return { ...crd, spec: { ...(crd['spec'] as object), versions } };
  };
  const gadgets = JSON.parse(
    JSON.stringify(crd).replaceAll('Widget', 'Gadget').replaceAll('widgets', 'gadgets'),
  );
  await cluster.apply([storing('v1alpha1'), storing('v1'), gadgets]);
  await awaitCrds(cluster.client, [gadgets]);
  await cluster.apply({ ...widgetOf(aged.apps[0]!), apiVersion: aged.api.apiVersion, kind: 'Gadget' });

  const verdict = () => aged.upgrade(aged.manifests(2), '--dry-run');
  expect(await aged.must(verdict(), 1)).toContain(
    `as v1alpha1, which the new CRD lacks; first run shadowshift migrate-storage ${crd.metadata.name}`,
  );
  await aged.must(cluster.cli(['migrate-storage', crd.metadata.name]));
  expect(await aged.must(verdict())).toContain('does not try them: Gadget.aged.example.com aged-a/web');
});

// Not concurrent, as the webhook's helper cleans up after the current test.
test('a release that drops the old version ends once the teams have left it', async () => {
  const { must, cli } = drops;
  const before = await identities(drops);
  const setting = 'conversionWebhook.resources={widgets.v2.drops.example.com}';
  expect(await toCanary(drops)).toContain(setting);
  expect(await must(cli('promote', '--yes'), 1)).toContain(`--set '${setting}'\n`);
  await startChartWebhook(cluster, helm, 'shadowshift', ['--set', setting]);
  expect(await must(cli('promote', '--yes'))).toContain('Leave that CRD out of your deploy');
  await deploy(drops, 'promoted');

  const [crd, ...others] = drops.manifests(2);
  await cluster.apply(others);
  expect(await must(cli('status', '--wait'), 1)).toContain('change the manifest to drops.example.com/v2');
  await deploy(drops, 'home');
  await deploy(drops, 'on the new version', drops.apiOf(2));
  await drops.until('Succeeded');
  expect(await cluster.apply(crd!)).toMatchObject([
    { spec: { conversion: { strategy: 'None' } }, status: { storedVersions: ['v2'] } },
  ]);
  const child = await cluster.client.get(CONFIG_MAPS, { namespace: drops.apps[0], name: 'web' });
  expect(child!.metadata.ownerReferences).toMatchObject([{ apiVersion: drops.apiOf(2).apiVersion }]);
  expect(await identities(drops)).toEqual(before);
  expect(cleanedUp(drops)).toEqual([]);
});
