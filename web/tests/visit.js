/* For tests/e2e/site_trials.py: follows a link, opens each view, and prints its text. Pictures go to a directory. */
/* global document, requestAnimationFrame, setTimeout, console, URL */
import process from "node:process";
import { chromium } from "@playwright/test";

const [executablePath, port, pictures, link, ...views] = process.argv.slice(2);
const { host, origin } = new URL(link);
const browser = await chromium.launch({
  executablePath,
  args: ["--disable-quic", `--host-resolver-rules=MAP ${host} 127.0.0.1:${port}, MAP * ~NOTFOUND`],
});
const page = await (await browser.newContext({ ignoreHTTPSErrors: true })).newPage();
page.on("pageerror", (error) => {
  throw error;
});

function settled() {
  return page.evaluate(async () => {
    for (let calm = 0; calm < 10;) {
      await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      calm = document.querySelector("h1") && !document.querySelector("[aria-busy=true]") ? calm + 1 : 0;
    }
    return document.body.innerText;
  });
}

await page.goto(link);
await settled();
const texts = [];
for (const view of views) {
  await page.goto(`${origin}/#/${view}`);
  texts.push(await settled());
  await page.screenshot({ path: `${pictures}/${view.replace(/\W/g, "-") || "overview"}.png`, fullPage: true });
}
console.log(JSON.stringify(texts));
await browser.close();
