import { type Browser, type BrowserContextOptions, chromium } from 'playwright-core';
import { afterAll, expect, onTestFinished } from 'vitest';
import { useTool } from './tools.ts';

/** Chromium for one test file. A test fails if its page throws, breaks its own CSP or asks another origin. */
export function useBrowser() {
  const executablePath = useTool('chromium');
  let browser: Browser | undefined;
  afterAll(() => browser?.close());
  return async (url: string, options: BrowserContextOptions = {}) => {
    browser ??= await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, ...options });
    page.setDefaultTimeout(90_000);
    const faults: string[] = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (line) => line.text().includes('Content Security Policy') && faults.push(line.text()));
    page.on(
      'request',
      (request) => new URL(request.url()).origin === new URL(url).origin || faults.push(request.url()),
    );
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    await page.getByRole('status').getByText('Live').waitFor();
    return page;
  };
}
