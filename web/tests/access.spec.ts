import { expect } from "@playwright/test";
import axe from "axe-core";
import { logIn, open, test } from "./site";

const VIEWS = [
  "",
  "cluster/hpc.example",
  "node/gpu-a",
  "jobs?user=-",
  "job/100?tab=fit",
  "job/8?by=card",
  "job/110",
  "compare?jobs=100,101",
  "alerts?tab=all",
  "alerts?tab=offenders",
  "uptime",
  "usage",
  "software?from=2025-01-01&to=2099-01-01",
  "reports",
  "profile",
  "login",
];

for (const [colorScheme, width] of [
  ["light", 1280],
  ["dark", 360],
] as const) {
  test(`every page loads, fits and is accessible: ${colorScheme}, ${width} wide`, async ({ page }) => {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    await logIn(page, "carol");
    await page.evaluate(axe.source);
    for (const view of VIEWS) {
      await open(page, view);
      await expect(page.getByRole("alert"), view).toHaveCount(0);
      const found = await page.evaluate(async () => {
        document.getAnimations().forEach((animation) => animation.finish());
        const { violations } = await (window as unknown as { axe: typeof axe }).axe.run({ preload: false });
        return {
          serious: violations
            .filter(({ impact }) => impact === "serious" || impact === "critical")
            .map(({ id, nodes }) => `${id}: ${nodes[0]?.html} ${nodes[0]?.failureSummary}`),
          overflow: document.documentElement.scrollWidth - innerWidth,
          cutOff: [...document.querySelectorAll(".tabs, .scrolls:is([aria-label=Jobs], [aria-label=Tokens])")]
            .filter((part) => part.scrollWidth > part.clientWidth)
            .map((part) => part.ariaLabel),
        };
      });
      expect.soft(found, view).toEqual({ serious: [], overflow: 0, cutOff: [] });
    }
  });
}

test("the heat map is one stop, in which the arrow keys move", async ({ page }) => {
  await open(page, "cluster/hpc.example");
  await page.getByRole("link", { name: /^c1:/ }).focus();
  await page.keyboard.press("ArrowRight");
  await expect(page.getByRole("link", { name: /^c2: was down/ })).toBeFocused();
  await page.keyboard.press("Tab");
  await expect(page.getByRole("link", { name: "c2", exact: true })).toBeFocused();
});
