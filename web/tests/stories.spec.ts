import { readFile } from "node:fs/promises";
import { expect, type Locator, type Page } from "@playwright/test";
import { logIn, loginLink, open, site, test } from "./site";

function figure(page: Page, title: string): Locator {
  return page.getByRole("figure").filter({ hasText: title }).first();
}

async function dragOver(page: Page, plot: Locator, from: number, to: number): Promise<void> {
  await plot.scrollIntoViewIfNeeded();
  const box = (await plot.locator(".u-over").boundingBox())!,
    height = box.y + box.height / 2;
  await page.mouse.move(box.x + box.width * from, height);
  await page.mouse.down();
  await page.mouse.move(box.x + box.width * to, height, { steps: 4 });
  await page.mouse.up();
}

async function downloaded(page: Page, control: Locator): Promise<Buffer> {
  const [download] = await Promise.all([page.waitForEvent("download"), control.click()]);
  return readFile(await download.path());
}

test("a visitor sees that a node was down, and nothing of people", async ({ page }) => {
  await open(page, "");
  await expect(figure(page, "Nodes up")).toContainText("Partly down");
  await expect(page.getByRole("navigation").getByRole("link")).toHaveText(["Overview", "Uptime"]);
  await page.getByRole("link", { name: "hpc.example" }).click();
  await page.getByRole("region", { name: "Nodes that were down" }).getByRole("link", { name: "c2" }).click();
  const plot = figure(page, "Share of capacity").getByRole("img");
  await expect(plot).toHaveAccessibleName(/Down at times in 2 Mar 2025 16:00 – 22:00 UTC/);
  const legend = figure(page, "Share of capacity").getByRole("button", { name: /^CPU/ });
  await plot.press("Home");
  await expect(legend).toHaveText("CPU0%");
  for (let step = 0; step < 9; step++) await plot.press("ArrowRight");
  await expect(legend).toHaveText("CPU–");
  await page.getByRole("link", { name: "Its outages" }).click();
  await expect(page.locator("pre")).toContainText("2025-03-02 16:00 to 2025-03-02 22:00, 6h00m, no samples");
  await page.getByRole("button", { name: "Copy the text" }).click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(await page.locator("pre").textContent());
  await open(page, "job/100");
  await expect(page.getByRole("heading", { name: "Log in" })).toBeVisible();
});

test("a node is found by typing, and Back leads back", async ({ page }) => {
  await logIn(page, "alice");
  await page.keyboard.press("/");
  await page.keyboard.type("PU-");

  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("gpu-a");
  await expect(figure(page, "GPU use")).toContainText("gpu-a GPU 3");
  await expect(page.getByRole("region", { name: "Jobs" }).getByRole("row")).toHaveText([/Job/, /alice.*train/]);
  await page.goBack();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Overview");
});

test("a node without a cluster does not list the jobs of its namesakes", async ({ page }) => {
  await logIn(page, "alice");
  await page.route("**/overview?*host=c1*", async (route) => {
    const rows = (await (await route.fetch()).json()) as object[];
    await route.fulfill({ json: rows.map((row) => ({ ...row, cluster: null })) });
  });
  await open(page, "node/c1");
  await expect(page.getByText("None ran here in this time")).toBeVisible();
});

test("a chart's link shows another viewer the same, and it saves as a picture", async ({ page, browser }) => {
  await logIn(page, "carol");
  await open(page, "node/c1?range=week");
  await page.getByRole("button", { name: "Copy link" }).click();
  await expect(page).toHaveURL(/from=2025-02-24T10:.*&to=2025-03-03T10:/);
  await open(page, page.url().split("#/")[1]!);
  await dragOver(page, figure(page, "Share of capacity"), 0.55, 0.85);
  await expect(figure(page, "Share of capacity")).toContainText(/c1 · 2 Mar 2025 12:\d\d – 3 Mar 2025 02:\d\d UTC/);
  await page.getByRole("button", { name: /Copy link|Copied/ }).click();
  const link = await page.evaluate(() => navigator.clipboard.readText());

  const second = await (
    await browser.newContext({ timezoneId: "Asia/Tokyo", extraHTTPHeaders: { "X-User": "alice" } })
  ).newPage();
  await second.goto(link);
  await expect(second.getByRole("banner").getByRole("link", { name: "alice" })).toBeVisible();
  const [mine, hers] = [page, second].map((one) => figure(one, "Share of capacity"));
  await expect(hers!.locator("figcaption")).toHaveText((await mine!.locator("figcaption").textContent())!);
  await expect(hers!.getByRole("img")).toHaveAccessibleName((await mine!.getByRole("img").getAttribute("aria-label"))!);
  const picture = await downloaded(page, mine!.getByRole("button", { name: /Save PNG/ }));
  expect([picture.toString("latin1", 1, 4), picture.length > 20_000]).toEqual(["PNG", true]);
});

test("a wasteful job is found, and its advice read", async ({ page }) => {
  await logIn(page, "alice");
  await page.getByRole("link", { name: "Jobs", exact: true }).click();
  await page.getByRole("link", { name: "Idle CPU-hours" }).click();
  const first = page.getByRole("row").nth(1);
  await expect(first).toContainText("serial-code");
  const table = (await downloaded(page, page.getByRole("link", { name: "Export CSV" }))).toString().split("\n");
  expect([table[0]?.split(",")[0], table[1]?.split(",")[0], table.join().includes("bob")]).toEqual([
    "job",
    "100",
    false,
  ]);
  await first.getByRole("link", { name: "100" }).click();
  await expect(page.getByText("Ask for one core")).toBeVisible();
  await expect(page.locator("pre")).toContainText("#SBATCH --cpus-per-task=1");
  await dragOver(page, figure(page, "Cores busy"), 0.5, 0.9);
  await expect(page.getByRole("figure").filter({ hasText: "Memory" })).toContainText(
    /2 Mar 2025 (18:5|19:0)\d – 21:2\d/,
  );
  await page.getByRole("link", { name: "Zoom out" }).click();
  await expect(figure(page, "Cores busy")).toContainText("16:00 – 22:00");
});

test("jobs are filtered, given other columns, and compared", async ({ page }) => {
  await logIn(page, "carol");
  await open(page, "jobs?user=-");
  await page.getByLabel("Condition").fill("runtime >");
  await page.getByLabel("Condition").press("Enter");
  await expect(page.getByRole("alert")).toContainText("Check what you typed");
  await page.goBack();
  await page.getByLabel("Program").fill("S-SEC");
  await page.getByLabel("Program").press("Enter");
  await expect(page.getByRole("row")).toHaveCount(2);
  await expect(page.getByLabel("Program")).toBeFocused();
  await page.getByText("Columns").click();
  await page.getByLabel("Project").check();
  await expect(page.getByRole("row").nth(1)).toContainText("proj");
  await open(page, "jobs?user=alice");
  for (const job of [100, 101]) await page.getByLabel(`Compare job ${job}`).check();
  await page.getByRole("link", { name: "Compare 2 jobs" }).click();
  await expect(page.getByRole("row", { name: /Speed-up/ })).toContainText("2×");
  await open(page, "compare?jobs=100,100");
  await page.getByRole("alert").getByRole("link", { name: "the jobs with that id" }).click();
  await expect(page.getByRole("row")).toHaveText([/Job/, /100.*alice/]);
  await open(page, "job/110");
  await page.getByRole("link", { name: "110_1" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toContainText("Job 110_1");
});

test("a link to one's jobs names the user, and Back returns to the place in the list", async ({ page }) => {
  await page.setViewportSize({ width: 800, height: 250 });
  await logIn(page, "alice");
  await open(page, "jobs");
  await page.getByRole("button", { name: "Copy link" }).click();
  await expect(page).toHaveURL(/user=alice/);
  await open(page, page.url().split("#/")[1]!);
  const last = page.getByRole("row").last().getByRole("link");
  await last.click();
  await expect(page.getByRole("heading", { level: 1 })).toBeInViewport();
  await page.goBack();
  await expect(last).toBeInViewport();
});

test("a running job's page keeps up with it", async ({ page }) => {
  await logIn(page, "alice");
  await open(page, "job/103");
  await expect(page.getByText("6 GiB at peak")).toBeVisible();
  await fetch(`${site.url}/add`, {
    method: "POST",
    headers: { Authorization: `Bearer ${site.node}` },
    body: site.laterSample,
  });
  await expect(page.getByText("60 GiB at peak")).toBeVisible();
});

test("a recorded job has its processes and software", async ({ page }) => {
  await logIn(page, "carol");
  await open(page, "job/500?tab=software");
  await expect(page.getByRole("definition").filter({ hasText: "sort" })).toBeVisible();
  await open(page, `job/500?tab=processes&until=2099-01-01`);
  await expect(page.getByRole("region", { name: "Process tree" }).locator(".child")).toContainText(["sort"]);
  await open(page, `software?from=${site.recordedAt.slice(0, 10)}&to=2099-01-01`);
  await page.getByRole("link", { name: "sort", exact: true }).click();
  await expect(figure(page, "sort by user").getByRole("row")).toHaveCount(2);
});

test("staff subscribe to an alert, and handle one", async ({ page }) => {
  await logIn(page, "carol");
  await page.getByRole("link", { name: "carol" }).click();
  await page.getByLabel("Tell me of").selectOption("cpuhog");
  await page.getByLabel("When").selectOption("day");
  await page.getByRole("button", { name: "Subscribe" }).click();
  await expect(page.getByRole("row", { name: /cpuhog/ })).toContainText("carol@uni.example");
  await page.getByRole("link", { name: "Alerts" }).click();
  const alert = page.getByRole("listitem").filter({ hasText: "cpuhog" });
  await alert.getByText("A message for the user").click();
  await expect(alert.locator("pre")).toContainText("Hello bob,");
  await alert.getByRole("button", { name: "Acknowledge" }).click();
  await expect(alert).toContainText("acknowledged by carol");
  await alert.getByText("Snooze").click();
  await alert.getByRole("button", { name: "For a week" }).click();
  await expect(alert).toHaveCount(0);
  await page.getByRole("link", { name: "Stuck processes" }).click();
  await expect(page.getByRole("row", { name: /defunct/ })).toContainText("cy");
});

test("another user's job is refused, as one that is not there is", async ({ page }) => {
  await logIn(page, "alice");
  for (const job of [102, 999]) {
    await open(page, `job/${job}`);
    await expect(page.getByRole("alert")).toContainText("There is no such job, or it is not yours to see.");
  }
  await page.getByRole("combobox", { name: "Search" }).fill("bob");
  await expect(page.getByText("Nothing has that in its name")).toBeVisible();
  await open(page, "alerts");
  await expect(page.getByRole("alert")).toContainText("staff");
});

test("a job's name stays text", async ({ page }) => {
  await logIn(page, "alice");
  await open(page, "jobs");
  await expect(page.getByRole("cell", { name: site.markup })).toBeVisible();
  await page.getByRole("combobox", { name: "Search" }).fill("<script>");
  await page.getByRole("option", { name: site.markup }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(`Job 101: ${site.markup}`);
  expect(
    await page.evaluate(() => ["wasRun" in window, document.querySelectorAll("main script, main img").length]),
  ).toEqual([false, 0]);
});

test("a link logs in once, leads on to what was wanted, and a token can be made", async ({ page }) => {
  const link = await loginLink("dan");
  await open(page, "profile");
  await page.goto(link);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("dan");
  expect([page.url().includes("login"), await page.evaluate(() => document.cookie)]).toEqual([false, ""]);
  await page.getByRole("button", { name: "Make a token" }).click();
  await expect(page.getByText(/^jst_/)).toBeVisible();
  await page.getByRole("button", { name: "Log out" }).click();
  await expect(page.getByRole("link", { name: "Log in" })).toBeVisible();
  await page.goto(link);
  await expect(page.getByRole("alert")).toContainText("has been used");
});

test("a view says that it waits, has nothing, or has failed", async ({ page }) => {
  let release = () => {};
  await page.route(
    "**/overview?*",
    async (route) => {
      await new Promise<void>((resolve) => (release = resolve));
      await route.abort();
    },
    { times: 1 },
  );
  await Promise.all([page.waitForRequest("**/overview?*"), page.goto("#/")]);
  await expect(page.getByRole("status")).toHaveText("Loading…");
  await expect(async () => {
    release();
    await expect(page.getByRole("alert")).toContainText("did not answer", { timeout: 500 });
  }).toPass();
  await page.getByRole("button", { name: "Try again" }).click();
  await expect(page.getByRole("link", { name: "hpc.example" })).toBeVisible();
  await open(page, "?from=2020-01-01&to=2020-01-02");
  await expect(page.getByText("No node sent samples in this time")).toBeVisible();
});
