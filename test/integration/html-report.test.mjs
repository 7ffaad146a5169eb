import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { HOSTILE, hostileTraces } from '../support/hostile.mjs';
import { scratch } from '../support/processes.mjs';
import { cli, corpusPath } from '../support/scanning.mjs';
import { launchChromium } from './components/chromium.mjs';

const TIMED_OUT_ORDER = corpusPath('headers', 'fetch-broker-ack-timeout.json');

let browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser?.close());

/** Opens the report on `traces`. `disturbances` gathers all that the page logs, throws, asks or requests. */
async function openReport(traces, width = 1200) {
  const report = scratch()('report.html');
  const { code, stderr } = await cli(['scan', traces, '--output', report]);
  expect(code, stderr).toBe(1);

  const page = await browser.newPage({ viewport: { width, height: 800 } });
  onTestFinished(() => page.close());
  const url = pathToFileURL(report).href;
  const disturbances = [];
  page.on('console', (message) => disturbances.push(`console: ${message.text()}`));
  page.on('pageerror', (error) => disturbances.push(`error: ${error.message}`));
  page.on('dialog', (dialog) => dialog.dismiss().then(() => disturbances.push(`dialog: ${dialog.message()}`)));
  page.on('request', (request) => request.url() === url || disturbances.push(`request: ${request.url()}`));
  await page.goto(url, { waitUntil: 'networkidle' });
  return { page, disturbances };
}

test('the report renders from one file, with no error and no request', async () => {
  const { page, disturbances } = await openReport(TIMED_OUT_ORDER);
  expect(await page.locator('h1').innerText()).toMatch(/^1 place (can|may) execute twice$/);
  expect(await page.locator('article').first().innerText()).toMatch(/unsafe-retry.*POST \/v2\/orders/s);
  for (const name of ['Write endpoints', 'Blind spots']) {
    expect(await page.getByRole('heading', { name }).isVisible()).toBe(true);
  }
  expect(disturbances).toEqual([]);
});

test('the timeline draws the attempts one after another, coloured by outcome', async () => {
  const { page } = await openReport(TIMED_OUT_ORDER);
  const bars = await page.locator('.timeline .bar').evaluateAll((elements) =>
    elements.map((element) => {
      const { left, right, top, bottom } = element.getBoundingClientRect();
      return { left, right, top, bottom, paint: getComputedStyle(element).background };
    }),
  );
  expect(bars).toHaveLength(3);
  for (const [at, bar] of bars.entries()) {
    expect(bar.right).toBeGreaterThan(bar.left);
    expect(bar.bottom).toBeGreaterThan(bar.top);
    expect(bar.left).toBeGreaterThan(bars[at - 1]?.left ?? 0);
    expect(bar.top).toBeGreaterThan(bars[at - 1]?.bottom ?? 0);
  }
  const [timedOut, timedOutAgain, succeeded] = bars.map(({ paint }) => paint);
  expect(timedOutAgain).toBe(timedOut);
  expect(succeeded).not.toBe(timedOut);
});

test.each([375, 1200])('a report with many findings fits a window %i pixels wide', async (width) => {
  const { page, disturbances } = await openReport(corpusPath('headers'), width);
  expect(await page.locator('article .timeline').count()).toBeGreaterThan(10);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
  expect(disturbances).toEqual([]);
});

test('text from spans stays text', async () => {
  const { page, disturbances } = await openReport(scratch()('hostile.json', JSON.stringify(hostileTraces())));
  const markup = HOSTILE.slice(HOSTILE.indexOf('<img'), HOSTILE.indexOf('[a]'));
  const text = await page.locator('body').innerText();
  expect(text).toContain(markup);
  expect(text).not.toContain('\u202e');
  expect(await page.locator('img, script, [onerror], a:not([href^="#"])').count()).toBe(0);
  expect(disturbances).toEqual([]);
});
