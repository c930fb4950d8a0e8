import { join } from "node:path";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { DESKTOP, openPage, PHONE } from "../../support/browser.js";
import { startInbox } from "../../support/inbox.js";
import { FIXED_INDEX, makeMinimist } from "../../support/minimist.js";
import { bash, read, say, startModel, together, write } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { writeFiles } from "../../support/scratch.js";
import { makeStack } from "../../support/stack.js";
import { until } from "../../support/wait.js";

const PICTURES = packageFile("test/.build/pictures");

const using = (input, output, turn) => ({ ...turn, usage: { input, output } });
const FIX = [
  using(2400, 60, {
    ...read("index.js"),
    text: "Two tests about constructor.prototype fail. I start with the parser.",
  }),
  using(5100, 2300, write("index.js", FIXED_INDEX)),
  using(7600, 50, bash("npm test 2>&1 | tail -6")),
  using(7800, 40, say("The parser no longer follows constructor.prototype, and the tests pass.")),
];

const shell = (id, command, ...depends_on) => ({ id, depends_on, action: { type: "shell", command } });
const SLUG = `export function slug(title) {
  return title.toLowerCase().replace(/[^a-z0-9]+/g, "-");
}
`;
const BETTER_SLUG = `export function slug(title) {
  const plain = title.normalize("NFD").replace(/\\p{Mark}/gu, "");
  return plain.toLowerCase().replace(/[^a-z0-9]+/g, "-");
}
`;
const WEBSITE = {
  "slug.mjs": SLUG,
  "slug.test.mjs": `import assert from "node:assert";
import test from "node:test";
import { slug } from "./slug.mjs";
test("joins words", () => assert.equal(slug("Hello World"), "hello-world"));
`,
};
const SLUG_WORK = [
  using(21_000, 400, together(read("slug.mjs"), read("slug.test.mjs"))),
  using(24_000, 4200, write("slug.mjs", BETTER_SLUG)),
  using(29_000, 300, bash("node --test")),
  using(30_000, 200, say("Accents are taken off before other characters are replaced.")),
];
const SLUG_PLAN = {
  goal: "Keep accented letters in page addresses",
  repo: "website",
  agent: { type: "implementation", scope: "slug.mjs" },
  success: { tests: ["test"] },
  budget: { tool_calls: 10 },
  steps: [
    shell("history", "git log --oneline"),
    shell("callers", "git grep -n slug"),
    { id: "mend", depends_on: ["history", "callers"], action: { type: "implement", spec: "Make Café become cafe" } },
    shell("syntax", "node --check slug.mjs", "mend"),
    shell("tests", "node --test", "mend"),
    { id: "sign-off", depends_on: ["syntax", "tests"], action: { type: "review", artifact: "diff" } },
  ],
};

test("after a night of the real services, the dashboard and the notifications show it, and an approval goes through", async () => {
  const [model, inbox] = await Promise.all([
    startModel(({ prompt }) => (prompt.includes("Café") ? SLUG_WORK : FIX)),
    startInbox(),
  ]);
  const minimist = makeMinimist();
  const website = makeRepo(WEBSITE, { name: "website" });
  const stack = await makeStack({
    config: stringify({
      ...minimist.settings,
      repos: [
        { ...minimist.entry, poll: "1s" },
        { name: "website", url: website.url, test: "node --test" },
      ],
      providers: [model.provider({ price: { input: 3, output: 15 } })],
      planner: { observer: false },
      limits: { daily_usd: 5 },
      channels: [inbox.channel("phone")],
    }),
  });
  const [up, { page, sees, press, card, overflow, faults }] = await Promise.all([stack.up(), openPage()]);
  const visit = (path) => page.goto(new URL(`#/${path}`, up.dashboard).href);
  async function submit(plan) {
    writeFiles(stack.home, { "plan.toml": stringify(plan) });
    return stack.json("run", "--plan", join(stack.home, "plan.toml"));
  }
  /** For people to look at. */
  async function picture(name) {
    for (const [variant, size, colorScheme] of [
      ["phone", PHONE, "light"],
      ["dark", DESKTOP, "dark"],
      ["light", DESKTOP, "light"],
    ]) {
      await page.setViewportSize(size);
      await page.emulateMedia({ colorScheme });
      expect(await overflow(), `${name}, ${variant}`).toBe(0);
      await page.screenshot({ path: join(PICTURES, `${name}-${variant}.png`), fullPage: true });
    }
  }

  await page.goto(up.dashboard);
  const planned = await submit(SLUG_PLAN);
  await submit({ goal: "Check the links in the docs", repo: "website", steps: [shell("links", "cat docs/links.txt")] });
  for (const name of ["Offered", "Waiting for you", "Failed"]) await card(name).waitFor();
  await picture("digest");

  const { task: fix } = await inbox.has("Ready to review in minimist");
  await visit(`tasks/${fix}`);
  await card("Change").locator(".added", { hasText: "isConstructorOrProto" }).first().waitFor();
  await card("Transcript").getByText("npm test 2>&1").waitFor();
  expect(await card("Gates").locator(".badge").allInnerTexts()).toEqual(["pass", "pass", "pass", "pass"]);
  expect(await card("Budget").innerText()).toMatch(/3 of 15.*2,450 of 20K.*\$0\.11/s);
  await picture("fix");

  const { approval } = await inbox.has("Approval needed in website");
  await visit(`tasks/${planned.id}/approvals/${approval}`);
  await sees("5 of 6 done");
  expect(await page.locator(".graph .edge").count()).toBe(6);
  await card(`Approval ${approval}`).getByText("normalize").waitFor();
  await picture("approval");
  await press("Approve");
  await sees("is ready to review");
  await sees(`Approval ${approval} was granted.`);
  await visit(`tasks/${planned.id}`);
  await card("Change").getByText("normalize").waitFor();
  await inbox.has("Ready to review in website");
  expect(website.offers()).toEqual([`nightkeep/${planned.id}`]);
  await picture("plan");
  // docs/dashboard.png is a copy of this one.
  await page.screenshot({ path: join(PICTURES, "dashboard.png") });

  await visit(`tasks/${fix}`);
  await card("What changed and why").getByText("The check test is red on main").waitFor();
  for (const line of (await card("Fetch and merge").locator("pre").innerText()).split(" &&\n"))
    minimist.git(...line.split(" ").slice(1));
  minimist.git("push", "--quiet", "origin", "HEAD");
  await until("it is merged", async () => (await stack.json("show", fix)).state === "merged");
  await visit("spend");
  await card("Merged branches").waitFor();
  expect(await page.locator(".stat", { hasText: "Per merged branch" }).innerText()).toContain("$0.49");
  expect(await page.locator(".chart-bar").count()).toBeGreaterThan(0);
  await picture("spend");

  await visit("signals");
  await page.getByRole("link", { name: fix }).waitFor();
  await picture("signals");
  await visit("tasks");
  await sees("Check the links");
  await picture("tasks");
  await page.getByRole("button", { name: /^Failed/ }).click();
  await until("only the failed task is listed", async () => (await page.locator(".row").count()) === 1);
  await visit("health");
  await card("Services").waitFor();
  expect(await card("Services").locator(".badge").allInnerTexts()).toEqual(Array(6).fill("up"));
  await picture("health");
  expect(faults).toEqual([]);
});

test("`up --once` tells of a failed setup exactly once, before it exits", async () => {
  const inbox = await startInbox();
  const repo = makeRepo({ "a.txt": "a" });
  const stack = await makeStack({
    config: stringify({
      repos: [{ url: repo.url, setup: "date +%N; exit 7", test: "true" }],
      providers: [(await startModel()).provider()],
      planner: { observer: false },
      channels: [inbox.channel("phone")],
    }),
  });
  const { id } = await stack.json("run", "Tidy up");
  await stack.cli(["up", "--once"]);
  expect((await stack.json("show", id)).state).toBe("failed");
  expect(inbox.titles()).toEqual(["The checks of app cannot run"]);
});
