import { expect, onTestFinished, test } from 'vitest';
import { DEFAULT_NAMESPACE } from '../../controller/api/object.ts';
import { install } from '../../controller/kube/install.ts';
import { useBrowser } from '../support/browser.ts';
import { useCluster } from '../support/cluster.ts';
import { startController } from '../support/controller.ts';
import { startRelay } from '../support/relay.ts';
import { eventually } from '../support/wait.ts';
import { Widgets } from '../support/widgets.ts';

const cluster = useCluster();
const open = useBrowser();
const widgets = new Widgets(cluster, 'paged');

const POLICY = {
  apiVersion: 'shadowshift.dev/v1alpha1',
  kind: 'MigrationPolicy',
  metadata: { name: 'all' },
  spec: {
    waves: [{ percent: 100 }],
    gates: [{ name: 'image', expression: "target.spec.image == 'good'" }],
    gateTimeoutSeconds: 1,
    gateIntervalSeconds: 1,
    maxFailures: 1,
  },
};

async function suggestions(app: string): Promise<string[]> {
  const { stdout } = await cluster.cli(['diff', 'paged', app, '-o', 'json']);
  return JSON.parse(stdout).next.map(({ command }: { command: string }) => command);
}

async function paste(command: string) {
  const [program, ...args] = command.split(' ').map((word) => word.replaceAll("'", ''));
  const { code, stdout, stderr } = await (program === 'kubectl' ? cluster.kubectl(args) : cluster.cli(args));
  expect(code, `${command}: ${stdout}${stderr}`).toBe(0);
}

test('the suggested commands work, and an idle controller only renews its Lease', async () => {
  await install(cluster.client, DEFAULT_NAMESPACE);
  await cluster.apply([...widgets.crds, POLICY]);
  const requests: string[] = [];
  const controller = await startController(cluster, {
    leaseSeconds: 3,
    onRequest: ({ verb, resource }) => verb === 'watch' || requests.push(`${verb} ${resource}`),
  });
  onTestFinished(() => controller.stop());
  await widgets.old.create('shop/web', { image: 'bad' });
  await widgets.migrate({ policy: 'all' });
  await widgets.until('shop', { phase: 'Verified', lastHandover: { direction: 'Rollback' } });
  await widgets.old.patch('shop/web', { spec: { image: 'good' } });
  await paste((await suggestions('shop'))[0]!);
  expect(await cluster.cli(['status', 'paged', '--wait'])).toMatchObject({ code: 0 });
  await widgets.until('shop', 'CutOver');

  await widgets.old.patch('shop/web', { spec: { size: -1 } });
  await widgets.blockedBy('shop', { reason: 'Conflict' });
  const offered = await suggestions('shop');
  expect(offered).toEqual(['shadowshift rollback paged shop']);
  await paste(offered[0]!);

  await widgets.old.patch('shop/web', { spec: { size: 1 } });
  await widgets.until('shop', 'Verified');
  const renewal = expect.stringMatching(/^update leases/);
  await eventually(() => expect(requests.slice(-3)).toEqual([renewal, renewal, renewal]));
});

test('the page and status tell of a killed controller, and the page of a frozen API server', async () => {
  const controller = await startController(cluster, { leaseSeconds: 3 });
  const relay = await startRelay(cluster);
  const dashboard = cluster.startCli(['dashboard', '--kubeconfig', relay.kubeconfig]);
  const [url] = await dashboard.waitFor(/http:\/\/127\.0\.0\.1:\d+\//);
  const page = await open(url);
  expect(await page.locator('.next code').first().innerText()).toContain(
    `--kubeconfig ${relay.kubeconfig} --context `,
  );

  await controller.abort();
  await page.getByText(/No controller is acting, since \d{4}-/).waitFor();
  expect((await cluster.cli(['status', 'paged'])).stdout).toMatch(/No controller is acting, since \d{4}-/);

  const successor = await startController(cluster, { leaderElect: true });
  onTestFinished(() => successor.stop());
  await page.getByRole('status').getByText('Live').waitFor();

  relay.handle = () => undefined;
  relay.silence();
  await page.getByText(/What you see is \d+ s old/).waitFor();
  expect(await page.getByRole('rowheader').allTextContents()).toEqual(['shop']);
});
