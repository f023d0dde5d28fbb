import type { Page } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import type { AppMigration } from '../../controller/api/app-migration.ts';
import { serveEndpoints } from '../../controller/manager/http.ts';
import { Metrics } from '../../controller/telemetry/metrics.ts';
import { useBrowser } from '../support/browser.ts';
import {
  appRecord,
  blockedApp,
  cacheOf,
  condition,
  HTML,
  migrationRecord,
  rolloutRecord,
  SECRET,
  secretFinding,
} from '../support/view-records.ts';
import { eventually } from '../support/wait.ts';

const open = useBrowser();

/** The controller's page over the given records. */
async function serve(apps: AppMigration[]) {
  const migrations = [migrationRecord({ rollout: rolloutRecord() }), migrationRecord({}, 'ingress')];
  const caches = { migrations: cacheOf(migrations), apps: cacheOf(apps) };
  const options = {
    ...caches,
    metrics: new Metrics(caches),
    metricsAddress: '127.0.0.1:0',
    ready: () => true,
  };
  const endpoints = await serveEndpoints(options);
  onTestFinished(() => endpoints.close());
  return { ...endpoints, caches, url: `${endpoints.metricsUrl}/` };
}

const rowNames = (page: Page) => page.getByRole('rowheader').allTextContents();
const untilRows = (page: Page, names: string[]) =>
  eventually(async () => expect(await rowNames(page)).toEqual(names));
const untilFocusOn = (page: Page, selector: string) => page.locator(`${selector}:focus`).waitFor();

test('shows progress, waves and findings, with HTML as text and no field value', async () => {
  const finding = secretFinding({ path: `spec["${HTML}"]`, fix: `add \`${HTML}\`` });
  const { url } = await serve([blockedApp(HTML, finding), appRecord('auth', 'CutOver')]);
  const page = await open(url);
  expect(await page.getByLabel('Progress').innerText()).toMatch(/50%\s+1 of 2 apps/);
  expect(await page.locator('[aria-current=step]').innerText()).toMatch(
    /Wave 2\s+Moving\s+1 of 3 passed · 1 failed/,
  );

  const reply = page.waitForResponse(/view\.json\?app=/);
  await page.getByRole('link', { name: HTML }).click();
  expect(await (await reply).text()).not.toContain(SECRET);
  await page.getByText('The schema has no place for the field.').waitFor();
  const detail = await page.getByLabel('Selected app').textContent();
  for (const text of [finding.path, `shadowshift diff databases '${HTML}'`, 'Discovered'])
    expect(detail).toContain(text);
  expect(await page.locator('main img').count()).toBe(0);

  await page.getByRole('link', { name: 'ingress' }).click();
  await page.getByText('This Migration has no apps yet.').waitFor();
});

test('searches, filters and pages 5,000 apps, holding only one page of them', async () => {
  const apps = Array.from({ length: 4999 }, (_, index) => appRecord(`app-${1000 + index}`, 'Verified'));
  const page = await open((await serve([...apps, blockedApp('zoo')])).url);
  expect(await rowNames(page)).toHaveLength(50);
  expect((await rowNames(page))[0]).toBe('zoo');
  await page.getByRole('link', { name: 'Next' }).click();
  await page.getByText('51–100 of 5,000').waitFor();
  await page.getByRole('searchbox').fill('APP-5998');
  await untilRows(page, ['app-5998']);
  await page.getByRole('link', { name: 'Blocked 1' }).click();
  await page.getByText('No app matches.').waitFor();
  await page.getByRole('searchbox').fill('');
  await untilRows(page, ['zoo']);
});

test('works by keyboard alone, and keeps the focus through live updates', async () => {
  const apps = ['one', 'two', 'twin'].map((name) => appRecord(name, 'Verified'));
  const page = await open((await serve(apps)).url, { permissions: ['clipboard-read', 'clipboard-write'] });
  await page.keyboard.type('/tw');
  await untilRows(page, ['twin', 'two']);
  for (const key of ['ArrowDown', 'ArrowDown']) await page.keyboard.press(key);
  apps.push(appRecord('twelve', 'Verified'));
  await untilRows(page, ['twelve', 'twin', 'two']);
  await page.keyboard.press('Enter');
  await untilFocusOn(page, '#detail');
  for (const key of ['Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
  await eventually(async () =>
    expect(await page.evaluate('navigator.clipboard.readText()')).toBe('shadowshift cutover databases two'),
  );
  await page.keyboard.press('Escape');
  await untilFocusOn(page, 'a[data-key="app two"]');
});

test('says so when it is out of date, and keeps what it knew', async () => {
  const server = await serve([appRecord('auth', 'CutOver')]);
  const page = await open(server.url);
  server.caches.apps.error = new Error(SECRET);
  await page.getByRole('alert').getByText('The cluster cannot be read. ').waitFor();
  await server.close();
  await page.getByRole('alert').getByText('The server does not answer.').waitFor();
  expect(await rowNames(page)).toEqual(['auth']);
});

test('follows the colour scheme, and fits a phone', async () => {
  const { url } = await serve([blockedApp('x'.repeat(300))]);
  const page = await open(`${url}#app=${'x'.repeat(300)}`, { viewport: { width: 380, height: 800 } });
  const brightness = async (colorScheme: 'light' | 'dark') => {
    await page.emulateMedia({ colorScheme });
    return Number(/\d+/.exec(await page.evaluate<string>('getComputedStyle(document.body).backgroundColor')));
  };
  expect(await brightness('light')).toBeGreaterThan(200);
  expect(await brightness('dark')).toBeLessThan(50);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(380);
});

test('shows which side the manifests name, and leads to the apps whose team has yet to act', async () => {
  const trackers = [{ tool: 'Helm' as const, name: 'web', namespaces: ['shop'] }];
  const conditions = [condition('Deployed', 'False', 'Drifted', `it differs in ${HTML}`)];
  const { url } = await serve([
    appRecord('auth', 'CutOver', { manifests: 'Target', trackers }),
    appRecord('shop', 'CutOver', { manifests: 'Source', trackers, conditions }),
  ]);
  const page = await open(url);
  expect(await page.getByRole('row', { name: /auth/ }).innerText()).toContain('Target');
  await page.getByRole('link', { name: '1 on old manifests' }).click();
  await untilRows(page, ['shop']);
  await page.getByRole('rowheader').getByRole('link', { name: 'shop' }).click();
  await page.getByText(`it differs in ${HTML}`).waitFor();
  expect(await page.getByLabel('Selected app').textContent()).toContain('Helm release shop/web');
});
