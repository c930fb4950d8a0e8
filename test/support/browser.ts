import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";
import { onTestFinished } from "vitest";
import { cleanEnv, scratch } from "./scratch.js";

export const DESKTOP = { width: 1360, height: 900 };
export const PHONE = { width: 375, height: 760 };

/** A page of the system's Chromium. `faults` collects script errors and breaches of the page's policy. */
export async function openPage(options = {}) {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  const { FONTCONFIG_FILE } = process.env;
  const env = cleanEnv(scratch(), FONTCONFIG_FILE ? { FONTCONFIG_FILE } : {});
  const browser = await chromium.launch({ executablePath, env });
  onTestFinished(() => browser.close());
  const context = await browser.newContext({
    viewport: DESKTOP,
    colorScheme: "light",
    reducedMotion: "reduce",
    ...options,
  });
  const page = await context.newPage();
  page.setDefaultTimeout(120_000);
  const faults = [];
  const origins = new Set();
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content Security|Trusted/i.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => origins.add(new URL(request.url()).origin));
  return {
    page,
    faults,
    origins,
    sees: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
    press: (name) => page.getByRole("button", { name, exact: true }).click(),
    card: (name) => page.getByRole("region", { name, exact: true }),
    /** How far the page can be scrolled sideways. */
    overflow: () => page.evaluate(() => document.documentElement.scrollWidth - document.documentElement.clientWidth),
  };
}
