import { existsSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../controller/kube/config.ts';
import { NEW_WIDGETS } from '../../controller/demo/script.ts';
import type { Widget } from '../../controller/demo/widgets.ts';
import { startCli } from '../support/process.ts';

test('the demo brings every app home, stays up with --keep, and leaves nothing after Ctrl-C', async () => {
  const demo = startCli(['demo', '--keep']);
  onTestFinished(async () => {
    await demo.stop();
  });
  const [, page = ''] = await demo.waitFor(/The status page is at (\S+)/, 280_000);
  const [, kubeconfig = ''] = await demo.waitFor(/export KUBECONFIG=(\S+)/);
  expect(demo.stdout()).toContain('✓ search rolls back by itself');
  expect(await (await fetch(page)).text()).toContain('<title>');

  const client = await connect({ kubeconfig });
  const { items } = await client.list<Widget>(NEW_WIDGETS);
  await client.close();
  expect(items.map(({ status }) => status?.servedBy)).toEqual(Array(5).fill('apps.example.com/v2'));

  expect(await demo.stop('SIGINT')).toMatchObject({ code: 130, stderr: '' });
  expect(existsSync(kubeconfig)).toBe(false);
  await expect(fetch(page)).rejects.toThrow('fetch failed');
});
