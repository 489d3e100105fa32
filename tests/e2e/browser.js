// Drives headless Chromium for browser.py. Each line of input is ["method.of.page", ARGUMENT...],
// and each line of output has the call's result or error, and the page's own errors so far.
// usage: node browser.js CHROMIUM
'use strict';
const readline = require('node:readline');
const { chromium } = require('playwright-core');

const FLAGS = ['--disable-gpu', '--disable-quic', '--disable-background-networking'];

async function main(executablePath) {
  const browser = await chromium.launch({ executablePath, args: FLAGS });
  const context = await browser.newContext({
    viewport: { width: 1200, height: 800 },
    serviceWorkers: 'block',
  });
  context.setDefaultTimeout(120000);
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (entry) => entry.type() === 'error' && faults.push(entry.text()));

  // The page may reach only the server that it came from, and its pop-ups only a stand-in.
  await context.route(/^https?:/, (route) => {
    const request = route.request();
    if (request.frame().page() !== page) return route.abort();
    if (request.isNavigationRequest() || request.url().startsWith(page.url().split('#')[0])) {
      return route.continue();
    }
    faults.push(request.url());
    return route.abort();
  });
  // The browser still takes it for the origin, but a server on loopback gives the answers.
  page.forward = (origin, server) =>
    context.route(`${origin}/**`, async (route) => {
      const url = server + new URL(route.request().url()).pathname;
      await route
        .fetch({ url })
        .then((response) => route.fulfill({ response }))
        .catch(() => route.abort());
    });
  page.popup = () => context.pages()[1] ?? context.waitForEvent('page');

  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [path, ...values] = JSON.parse(line);
    const names = path.split('.');
    const method = names.pop();
    const answer = {};
    try {
      let owner = page;
      for (const name of names) owner = name === 'popup' ? await page.popup() : owner[name];
      const result = await owner[method](...values);
      if (!/^(go|reload|waitFor)/.test(method)) answer.result = result;
    } catch (error) {
      answer.error = error.message;
    }
    console.log(JSON.stringify({ ...answer, faults: faults.splice(0) }));
  }
  await browser.close();
}

main(process.argv[2]);
