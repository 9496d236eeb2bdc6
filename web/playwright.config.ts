import { defineConfig } from "@playwright/test";
import { site } from "./tests/site";

export default defineConfig({
  testDir: "tests",
  outputDir: site.output,
  reporter: "list",
  workers: 1,
  timeout: 240_000,
  expect: { timeout: 30_000 },
  use: {
    baseURL: site.url,
    actionTimeout: 30_000,
    permissions: ["clipboard-read", "clipboard-write"],
    launchOptions: { executablePath: site.chromium, args: ["--disable-quic"] },
  },
});
