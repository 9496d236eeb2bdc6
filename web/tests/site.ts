/* The site that tests/e2e/test_dashboard.py has set up. */
import { expect, type Page, test as plainTest } from "@playwright/test";

export const site = JSON.parse(process.env.SITE ?? "{}") as Record<
  "url" | "node" | "markup" | "recordedAt" | "chromium" | "output" | "laterSample",
  string
> & { tokens: Record<string, string> };

/** It fails on an error in a script, a breach of the content security policy, or a request to anywhere else. */
export const test = plainTest.extend({
  page: async ({ page }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
    page.on("request", (request) => new URL(request.url()).origin === site.url || faults.push(request.url()));
    await use(page);
    expect(faults).toEqual([]);
  },
});

export async function loginLink(user: string): Promise<string> {
  const headers = { Authorization: `Bearer ${site.tokens[user]}` };
  return (await fetch(`${site.url}/api/v1/login`, { method: "POST", headers })).text();
}

export async function logIn(page: Page, user: string): Promise<void> {
  await page.goto(await loginLink(user));
  await expect(page.getByRole("banner").getByRole("link", { name: user })).toBeVisible();
}

/** Returns once all of the view has its data. */
export async function open(page: Page, view: string): Promise<void> {
  await page.goto(`#/${view}`);
  await expect(page.getByRole("heading", { level: 1 })).toBeVisible();
  await expect(async () => {
    for (let round = 0; round < 2; round++) {
      await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
      expect(await page.locator("[aria-busy=true]").count()).toBe(0);
    }
  }).toPass({ intervals: [50] });
}
