import { describe, expect, test } from 'vitest';
import { APP_MIGRATIONS, MIGRATION_LABEL } from '../../controller/api/app-migration.ts';
import { MIGRATIONS } from '../../controller/api/migration.ts';
import { CRDS } from '../../controller/kube/resources.ts';
import { useCluster } from '../support/cluster.ts';
import { useController } from '../support/controller.ts';
import { eventually } from '../support/wait.ts';
import { Widgets } from '../support/widgets.ts';

const cluster = useCluster();
const names = ['deleted', 'leaving', 'emptied', 'late', 'unlisted', 'unlabelled', 'retried'];
const all = Object.fromEntries(names.map((name) => [name, new Widgets(cluster, name)]));
const controller = useController(cluster, () =>
  cluster.apply(Object.values(all).flatMap(({ crds }) => crds)),
);

/** A source that its operator has yet to catch up with, so that no cutover starts. */
async function createUnsettled(widgets: Widgets, name: string) {
  await widgets.old.create(name, { size: 1 });
  await widgets.old.patch(name, { status: { observedGeneration: 1 } }, 'status');
  await widgets.old.patch(name, { spec: { size: 2 } });
}

async function untilWaiting(widgets: Widgets, app: string) {
  await eventually(async () => (await widgets.condition(app, 'Ready'))?.reason === 'SourceNotSettled');
}

describe.concurrent('a command exits 0 only if the objects are as asked', () => {
  test('a cutover fails when the Migration is deleted before the app has moved', async () => {
    const widgets = all.deleted;
    await createUnsettled(widgets, 'deleted/web');
    await widgets.migrate();
    const cutover = cluster.cli(['cutover', 'deleted', '--all']);
    await untilWaiting(widgets, 'deleted');
    await widgets.deleteMigration();
    expect(await cutover).toMatchObject({ code: 1, stdout: '✗ deleted: the Migration was deleted first\n' });
  });

  test('a rollback and a completion succeed although the AppMigrations go as they arrive', async () => {
    const widgets = all.leaving;
    for (const app of ['back', 'on']) await widgets.old.create(`${app}/web`, { size: 1 });
    await widgets.migrate();
    for (const app of ['back', 'on']) await widgets.move(app, 'CutOver');
    await cluster.client.delete(MIGRATIONS, { name: 'leaving' });
    expect(await cluster.cli(['rollback', 'leaving', 'back'])).toMatchObject({ code: 0 });
    expect((await widgets.old.get('back/web')).metadata.annotations).toBeUndefined();
    expect(await cluster.cli(['complete', 'leaving', 'on', '--yes'])).toMatchObject({ code: 0 });
    expect(await widgets.old.get('on/web')).toBeUndefined();
  });

  test("a cutover fails when the only app's objects are deleted", async () => {
    const widgets = all.emptied;
    await createUnsettled(widgets, 'emptied/web');
    await widgets.migrate();
    const cutover = cluster.cli(['cutover', 'emptied', '--all', '--timeout=5s']);
    await untilWaiting(widgets, 'emptied');
    await widgets.old.delete('emptied/web');
    expect(await cutover).toMatchObject({ code: 1, stdout: expect.not.stringContaining('✓') });
  });

  test('an app is not cut over while a source that came later is still active', async () => {
    const widgets = all.late;
    const status = { observedGeneration: 0 };
    await widgets.old.create('late/web', { size: 1 }, { labels: { app: 'shop' } });
    await widgets.old.create('late/db', { size: 1 });
    await widgets.old.patch('late/db', { status }, 'status');
    await widgets.migrate({ apps: { groupBy: 'Label', label: 'app' } });
    await widgets.move('late/shop', 'CutOver');
    await widgets.old.patch('late/db', { metadata: { labels: { app: 'shop' } } });
    await untilWaiting(widgets, 'late/shop');
    expect(await cluster.cli(['cutover', 'late', 'late/shop', '--timeout=1s'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('Waiting for the old operator'),
    });
  });
});

test('an AppMigration that has lost its label is still shown, and still counts for release', async () => {
  const widgets = all.unlabelled;
  await widgets.old.create('unlabelled/web', { size: 1 });
  await widgets.migrate();
  const { metadata } = await widgets.move('unlabelled', 'CutOver');
  await controller.stop();
  await cluster.client.patch(APP_MIGRATIONS, metadata, { metadata: { labels: { [MIGRATION_LABEL]: null } } });
  const json = async (command: string) =>
    JSON.parse((await cluster.cli([command, 'unlabelled', '-ojson'])).stdout);
  expect((await json('status')).apps).toMatchObject([{ name: 'unlabelled' }]);
  expect((await json('release')).cutOver).toEqual(['unlabelled']);
  await controller.start();
});

test('a retry succeeds although the app is moved on before the command has looked again', async () => {
  const widgets = all.retried;
  await widgets.old.create('retried/web', { size: 1 });
  await widgets.migrate({ policy: 'played-by-the-test' });
  await widgets.move('retried', 'Mirrored', { hold: true });
  await controller.stop();
  const retry = cluster.cli(['retry', 'retried', 'retried']);
  await eventually(async () => !(await widgets.get('retried'))?.spec.hold);
  await widgets.patch('retried', { state: 'CutOver' });
  await controller.start();
  expect(await retry).toMatchObject({ code: 0, stdout: '✓ retried is left to the policy again\n' });
});

test('the apps are unknown, and not absent, while the source kind cannot be listed', async () => {
  const widgets = all.unlisted;
  await widgets.old.create('unlisted/web', { size: 1 });
  // The Widget is stored as v1 and asked for as v0, through a webhook whose Service does not exist.
  const { metadata, spec } = widgets.crds[0];
  const clientConfig = { service: { namespace: 'default', name: 'absent' } };
  const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };
  const versions = [...spec.versions, { ...spec.versions[0], name: 'v0', storage: false }];
  await cluster.client.patch(CRDS, metadata, { spec: { conversion, versions } });
  const migration = widgets.manifest();
  migration.spec.resources[0].from.apiVersion = 'unlisted.example.com/v0';
  await cluster.apply(migration);
  await widgets.migrationIs('AppsKnown', { status: 'False', reason: 'Unreadable' });
  expect((await widgets.getMigration()).status.apps).toBeUndefined();
  const { stdout } = await cluster.cli(['status', 'unlisted']);
  expect(stdout).toContain('Migration unlisted: Unknown\nIts apps are unknown');
  expect(await cluster.cli(['rollback', 'unlisted', '--all'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('are unknown'),
  });
  expect((await cluster.cli(['status', 'unlisted', '--wait', '--timeout=1s'])).code).toBe(1);
});
