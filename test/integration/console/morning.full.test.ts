import { join } from "node:path";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { packageFile } from "../../../shared/service/package-file.js";
import { DESKTOP, openPage, PHONE } from "../../support/browser.js";
import { startInbox } from "../../support/inbox.js";
import { FIXED_INDEX, makeMinimist } from "../../support/minimist.js";
import { bash, read, say, startModel, write } from "../../support/model.js";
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
const CHANGELOG_PLAN = {
  goal: "Write the changelog for the next release",
  repo: "website",
  steps: [
    shell("history", "git log --format='- %s'"),
    shell("version", "cat VERSION"),
    shell(
      "write",
      'cat "$NIGHTKEEP_OUTPUTS/version" "$NIGHTKEEP_OUTPUTS/history" > CHANGELOG.md',
      "history",
      "version",
    ),
    { id: "look", depends_on: ["write"], action: { type: "review", artifact: "diff" } },
    shell("spelling", "! grep -w teh CHANGELOG.md", "write"),
    {
      id: "tell",
      depends_on: ["look", "spelling"],
      action: { type: "notify", channel: "phone", message: "The changelog is written" },
    },
  ],
};

test("after a night of the real services, the dashboard and the notifications show it, and an approval goes through", async () => {
  const [model, inbox] = await Promise.all([startModel(FIX), startInbox()]);
  const minimist = makeMinimist();
  const website = makeRepo({ VERSION: "2.4.0\n" }, { name: "website" });
  const stack = await makeStack({
    config: stringify({
      ...minimist.settings,
      repos: [
        { ...minimist.entry, poll: "1s" },
        { name: "website", url: website.url, test: "test -s VERSION" },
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
  const changelog = await submit(CHANGELOG_PLAN);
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
  await visit(`tasks/${changelog.id}/approvals/${approval}`);
  await sees("4 of 6 done");
  expect(await page.locator(".graph .edge").count()).toBe(6);
  await card(`Approval ${approval}`).getByText("2.4.0").waitFor();
  await picture("approval");
  await press("Approve");
  await sees("is ready to review");
  await inbox.has("Ready to review in website");
  expect(website.offers()).toEqual([`nightkeep/${changelog.id}`]);
  await picture("plan");

  minimist.git("pull", "--quiet", "--ff-only", "origin", `nightkeep/${fix}`);
  minimist.git("push", "--quiet", "origin", "HEAD");
  await until("it is merged", async () => (await stack.json("show", fix)).state === "merged");
  await visit("spend");
  await card("Merged branches").waitFor();
  expect(await page.locator(".stat", { hasText: "Per merged branch" }).innerText()).toContain("$0.11");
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
