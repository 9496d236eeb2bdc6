/* For bench/dashboard.py: opens each view with an empty cache, and prints what it fetched and how long it took. */
/* global document, performance, requestAnimationFrame, setTimeout, console */
import process from "node:process";
import { chromium } from "@playwright/test";

const [executablePath, url, user, ...views] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
for (const view of views) {
  const page = await (await browser.newContext({ extraHTTPHeaders: { "X-User": user } })).newPage();
  await page.goto(`${url}/#/${view}`);
  const found = await page.evaluate(async () => {
    for (let calm = 0; calm < 3;) {
      await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      calm = document.querySelector("h1") && !document.querySelector("[aria-busy=true]") ? calm + 1 : 0;
    }
    return {
      ms: performance.now(),
      problem: document.querySelector("[role=alert]")?.textContent,
      fetched: performance.getEntriesByType("resource").map((entry) => entry.toJSON()),
    };
  });
  console.log(JSON.stringify(found));
  await page.close();
}
await browser.close();
