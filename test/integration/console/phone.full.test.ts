import { join } from "node:path";
import { expect, test } from "vitest";
import { pauseWork } from "#shared/app/actions.js";
import { packageFile } from "#shared/base/paths.js";
import { loadConfig } from "#shared/config/load.js";
import { isPaused } from "#shared/store/control.js";
import { recordFailure } from "#shared/store/providers.js";
import { getTask, latestTasks } from "#shared/store/tasks.js";
import { openPage, PHONE } from "../../support/browser.js";
import { BASE } from "../../support/tasks.js";
import { until } from "../../support/wait.js";
import { PROVIDER } from "../commands/seed.js";
import { makeScene, PATCH, TOKEN } from "./scene.js";

async function openPhone(settings = {}) {
  const scene = await makeScene({ providers: [PROVIDER], ...settings });
  const [service, browser] = await Promise.all([
    scene.stack.start("console"),
    openPage({ viewport: PHONE, hasTouch: true, isMobile: true }),
    scene.standIn(),
  ]);
  const { page, sees, overflow } = browser;
  const url = await service.url();
  await page.goto(`${url}/#token=${TOKEN}`);
  await sees("Live");
  return {
    ...{ ...scene, ...browser, url },
    visit: (path) => page.goto(`${url}/#/${path}`),
    button: (name) => page.getByRole("button", { name, exact: true }),
    /** For people to look at. */
    async picture(name, fullPage = false) {
      expect(await overflow(), name).toBe(0);
      await page.screenshot({ path: join(packageFile("test/.build/pictures"), `phone-${name}.png`), fullPage });
    },
  };
}

test("no tap answers a question, or withdraws an offer, that its owner has not seen", async () => {
  const { page, bus, sees, press, button, card, visit, picture, faults, ...scene } = await openPhone();
  const step = (id, ...depends_on) => ({
    id,
    depends_on,
    tier: "destructive",
    action: { type: "shell", command: "true" },
  });
  const ask = (step) => [
    { type: "step_asks", step, question: `Run ${step}?`, expiresAtMs: null },
    { type: "steps_ended", summary: "", evidence: [] },
  ];
  const answers = async () => (await getTask(bus, "aaa1")).approvals.map(({ state }) => state);
  await scene.create("aaa1", { plan: { steps: [step("stage"), step("wipe", "stage")] } });
  await scene.hold("aaa1", "execute", { type: "attempt_started", base: BASE }, ...ask("stage"));

  // Inside the page, where timers keep their order however slow the machine is.
  await page.evaluate(() => {
    window.taps = 0;
    const drumming = setInterval(() => {
      const approve = [...document.querySelectorAll("button")].find(({ textContent }) => textContent === "Approve");
      approve?.click();
      if (approve && ++window.taps === 60) clearInterval(drumming);
    }, 20);
  });
  await visit("tasks/aaa1");
  await page.waitForFunction(() => window.taps === 60);
  expect(await answers()).toEqual(["pending"]);

  await button("Approve").tap();
  await until("one tap has approved", async () => (await answers())[0] === "approved");
  const done = [
    { type: "attempt_started", base: BASE },
    { type: "step_started", step: "stage" },
    { type: "step_done", step: "stage", output: { text: "" } },
  ];
  await scene.hold("aaa1", "execute", ...done, ...ask("wipe"));
  await card("Approval aaa1-2").getByRole("button", { name: "Approve" }).tap();
  await sees("Approve step wipe?");
  await picture("next-approval");
  await press("Back");
  await visit("tasks/aaa1/approvals/aaa1-1");
  await page.reload();
  await button("Approve").tap();
  await sees("Approve step wipe?");
  expect(await answers()).toEqual(["used", "pending"]);
  await press("Yes, approve it");
  await sees("Approval aaa1-2 was granted.");

  await scene.create("bbb2");
  await visit("tasks/bbb2");
  await press("Cancel task");
  await scene.offered("bbb2");
  await sees("The task has changed");
  expect(await button("Yes, cancel it").count()).toBe(0);
  await picture("changed");
  await press("Look again");
  await press("Cancel task");
  await sees("The branch nightkeep/bbb2 is deleted");

  // With no word of the change, only the server can know.
  await page.route("**/api/events", (request) => request.abort());
  await scene.create("ccc3");
  await visit("tasks/ccc3");
  await page.reload();
  await press("Cancel task");
  await scene.offered("ccc3");
  await press("Yes, cancel it");
  await sees("The task has changed");
  expect((await getTask(bus, "ccc3")).state).toBe("offered");
  expect(faults).toEqual([]);
});

const REPORT = `# Findings

The **parser** is slow &amp; \`a<b\` is fine. &#x202e;

- [x] one
- two, in [the docs](https://docs.example.com/a)

| File | Calls | A heading that makes the table wide |
|---|---|---|
| a.js | 3 | ${"wide".repeat(12)} |

![chart](https://images.example.com/a.png) [run](javascript:alert(1))

<img src="https://images.example.com/b.png"><script>alert(1)</script>

\`\`\`js
const slow = true;
\`\`\`

${">".repeat(300)} deep`;

test("an owner gives work, answers its question, reads and revises its offer, and reads a report", async () => {
  const repos = ["app", "web"].map((name) => ({ name, url: `https://example.com/${name}.git` }));
  const { page, bus, sees, press, card, visit, picture, faults, origins, url, ...scene } = await openPhone({ repos });
  await page.getByRole("link", { name: "New task" }).tap();
  await page.getByRole("textbox", { name: "Goal" }).fill("Make sum add");
  await press("Start task");
  await sees("There are several repos, and none was named.");
  await page.getByRole("combobox", { name: "Repo" }).selectOption("web");
  await page.getByText("More options").tap();
  await page.getByLabel("Priority").selectOption("First");
  await picture("new-task", true);
  // The task is stored, and the answer is lost.
  await page.route("**/api/tasks", (request) => request.fetch().then(() => request.abort()), { times: 1 });
  await press("Start task");
  await sees("The console cannot be reached");
  scene.stack.clock.advance(120_000);
  await press("Start task");
  await sees("It is waiting for its turn.");
  const tasks = await latestTasks(bus, 10);
  expect(tasks).toMatchObject([{ goal: "Make sum add", repo: "web", priority: 0 }]);
  const [{ id }] = tasks;

  await scene.asks(id, "Should `sum` **add** or subtract?");
  await card("Question").locator("strong", { hasText: "add" }).waitFor();
  await picture("question");
  await press("Answer");
  await page.getByLabel("Note").fill("It adds.");
  await picture("answer");
  await press("Send");
  await card("Your note").getByText("It adds.").waitFor();

  const path = `${"packages/very/long/".repeat(5)}sum.js`;
  const summary = "It subtracted, so **every** total was wrong.";
  await scene.offered("bbb2", { goal: "Mend the totals" }, null, { patch: PATCH.replaceAll("sum.js", path), summary });
  await visit("tasks/bbb2");
  const name = await card("Change").getByText("sum.js", { exact: true }).boundingBox();
  expect(name.x + name.width).toBeLessThan(PHONE.width);
  expect(await page.locator("main .card").first().innerText()).toMatch(
    /^What changed and why\s+In the agent's words\s+not verified\s+It subtracted, so every total.*Why\s+A person asked for it: Mend the totals/s,
  );
  expect(await card("Fetch and merge").locator("pre").innerText()).toBe(
    "git fetch origin nightkeep/bbb2 &&\ngit switch main &&\ngit merge 0ffe4000",
  );
  await picture("offer", true);
  await press("Ask for a revision");
  await page.getByLabel("Note").fill("Keep the old name");
  await press("Send");
  await card("Revisions").getByText("under way").waitFor();
  expect((await getTask(bus, "bbb2")).revisions).toMatchObject([{ request: "Keep the old name" }]);
  await picture("revising");

  await scene.reported("ccc3", REPORT);
  await visit("tasks/ccc3");
  const report = card("Report");
  await report.getByRole("heading", { name: "Findings" }).waitFor();
  await report.getByRole("cell", { name: "a.js" }).waitFor();
  expect(await report.innerText()).toMatch(
    /not verified.*The parser is slow & a<b is fine\. ‹U\+202E›.*the docs \(docs\.example\.com\).*\[image: chart\].*<script>/s,
  );
  expect(await report.locator("img, script").count()).toBe(0);
  expect(await report.getByRole("link").allInnerTexts()).toEqual(["the docs"]);
  await picture("report", true);
  await visit("");
  await card("Reports").getByText("Not verified: Findings · The parser is slow").waitFor();
  expect([faults, [...origins]]).toEqual([[], [url]]);
});

test("lists keep their place, Resume ends one pause, an outage's error passes with it, and sign-out holds for all tabs", async () => {
  const { page, bus, stack, sees, press, button, card, visit, picture, faults, url, ...scene } = await openPhone();
  await Promise.all(Array.from({ length: 15 }, (_, n) => scene.failed(`fail${n}`, "It broke.")));
  await scene.offered("bbb2");
  await visit("tasks");
  await page.getByLabel("Search tasks").fill("goal of");
  await button("Failed 15").tap();
  await until("only they are listed", async () => (await page.locator(".row").count()) === 15);
  await picture("tasks");
  await page.locator(".row").last().tap();
  await button("Retry").waitFor();
  await page.goBack();
  await page.getByRole("button", { name: "Failed 15", pressed: true }).waitFor();
  expect(await page.getByLabel("Search tasks").inputValue()).toBe("goal of");
  expect(await page.evaluate(() => scrollY)).toBeGreaterThan(PHONE.height);

  const [provider] = loadConfig(stack.configFile).providers;
  const refuseKey = () =>
    recordFailure(bus, provider, { kind: "unauthorized", message: "Its key was refused." }, stack.clock.now());
  await refuseKey();
  await pauseWork(bus, "Ada", stack.clock.now());
  await visit("");
  await sees("Provider main is paused");
  await picture("digest");
  await visit("health");
  await card("Providers").getByRole("button", { name: "Resume" }).tap();
  await card("Providers").getByText("ready").waitFor();
  expect(await isPaused(bus)).toBe(true);
  await refuseKey();
  await page.getByRole("status").getByRole("button", { name: "Resume" }).tap();
  await button("Pause work").waitFor();
  await card("Providers").getByText("paused", { exact: true }).waitFor();

  await stack.nats.kill();
  await until("the console has noticed", async () => (await fetch(`${url}/readyz`)).status === 503);
  await press("Pause work");
  await page.locator(".refusal", { hasText: "NATS cannot be reached" }).waitFor();
  await stack.nats.restart();
  await until("no error is left", async () => (await page.getByText("NATS cannot be reached").count()) === 0);

  const other = await page.context().newPage();
  await other.goto(url);
  await other.getByRole("button", { name: "Sign out" }).tap();
  await page.getByLabel("Token").waitFor();
  expect(faults).toEqual([]);
});
