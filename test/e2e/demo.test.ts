import { existsSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { APP_MIGRATIONS, type AppMigration } from '../../controller/api/app-migration.ts';
import { connect } from '../../controller/kube/config.ts';
import { startCli } from '../support/process.ts';

test('the demo completes every app, stays up with --keep, and leaves nothing after Ctrl-C', async () => {
  const demo = startCli(['demo', '--keep']);
  onTestFinished(async () => {
    await demo.stop();
  });
  const [, page = ''] = await demo.waitFor(/The status page is at (\S+)/, 280_000);
  const [, kubeconfig = ''] = await demo.waitFor(/export KUBECONFIG=(\S+)/);
  expect(demo.stdout()).toContain('✓ search rolls back by itself');
  expect(await (await fetch(page)).text()).toContain('<title>');

  const client = await connect({ kubeconfig });
  const { items } = await client.list<AppMigration>(APP_MIGRATIONS);
  await client.close();
  expect(new Set(items.map((app) => app.spec.app)).size).toBe(5);
  expect(new Set(items.map((app) => app.status?.phase))).toEqual(new Set(['Completed']));

  expect(await demo.stop('SIGINT')).toMatchObject({ code: 130, stderr: '' });
  expect(existsSync(kubeconfig)).toBe(false);
  await expect(fetch(page)).rejects.toThrow('fetch failed');
});
