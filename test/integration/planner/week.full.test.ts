import { expect, test } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { heldLeases } from "#shared/bus/lease.js";
import { listDecisions } from "#shared/store/signals.js";
import { call, say, write } from "../../support/model.js";
import { until } from "../../support/wait.js";
import { HOUR, PIPELINE, plannerStack } from "./planner-stack.js";

const files = { "src/answer.txt": "42\n", "README.md": "hello" };
const repo = { test: "grep -qx 42 src/answer.txt" };
const WORK_HOURS = { work_hours: { start: "09:00", end: "18:00" } };

/** Moves the clock to `time` in steps that each bring a patrol, and lets the pipeline finish after each. */
async function runUntil(it, time, stepMs) {
  while (it.clock.now() < new Date(time).getTime()) {
    it.clock.advance(stepMs);
    const isNow = ({ kind, at }) => kind === "patrol" && Date.parse(at) === it.clock.now();
    await until("the patrol is decided", async () => (await listDecisions(it.bus, 10)).some(isNow));
    await it.atRest();
  }
}

function script({ tools, prompt }) {
  if (tools.includes("create_task")) {
    const hasNewTodo = /label="New TODOs">\n[^<]*time-out/.test(prompt);
    return hasNewTodo ? call("create_task", { goal: "Find a good time-out", read_only: true }) : say("Nothing to do.");
  }
  const day = /It is \w+ (\S+)/.exec(prompt)?.[1];
  if (prompt.includes("engineering notebook")) return [write(`docs/notebook/${day}.md`, "Notes.\n"), say("Written.")];
  if (prompt.includes("output of the red check")) return [write("src/answer.txt", "42\n"), say("Mended.")];
  return say("All is well.");
}

test("a week with quiet days, a burst of commits, a red check and a restart gives exactly the tasks that it should", async () => {
  const it = await plannerStack({
    files,
    repo,
    config: { skills: [packageFile("deploy/skills")], signals: WORK_HOURS },
  });
  it.model.play(script);
  const services = await it.stack.startAll(PIPELINE);
  const week = {};
  let tasksSeen = 0;
  async function endDay(day, name) {
    await runUntil(it, `2026-06-0${day}T20:00Z`, 6 * HOUR);
    const requests = it.model.requests.splice(0);
    const tasks = (await it.tasks()).slice(tasksSeen);
    tasksSeen += tasks.length;
    week[name] = {
      tasks: tasks.map(({ source, origin, state }) => `${origin.skill ?? source} ${state}`).sort(),
      looks: requests.filter(({ tools }) => tools.includes("create_task")).length,
      requests: requests.length,
    };
  }

  await it.atRest();
  const [page] = it.repo.offers();
  it.repo.git("pull", "--quiet", "origin", page);
  it.repo.git("push", "--quiet", "origin", "HEAD");
  await endDay(1, "Monday");
  await endDay(2, "Tuesday");
  for (const n of [1, 2, 3, 4, 5]) it.repo.commit({ [`src/${n}.js`]: n === 3 ? "// TODO: choose a time-out\n" : "" });
  await endDay(3, "Wednesday");
  it.repo.commit({ "src/answer.txt": "41\n" });
  await endDay(4, "Thursday");
  await Promise.all(
    Object.values(services).map((each) => each.restart(each.name === "planner" ? "SIGKILL" : "SIGTERM")),
  );
  await endDay(5, "Friday");
  await endDay(6, "Saturday");
  await endDay(7, "Sunday");
  await endDay(8, "next Monday");

  const quiet = { tasks: [], looks: 0, requests: 0 };
  expect(week).toEqual({
    Monday: { tasks: ["daily-notebook merged"], looks: 1, requests: 3 },
    Tuesday: quiet,
    Wednesday: { tasks: ["daily-notebook offered", "observer done"], looks: 1, requests: 4 },
    Thursday: { tasks: ["rule offered"], looks: 1, requests: 3 },
    Friday: quiet,
    Saturday: { tasks: ["docs-check done"], looks: 0, requests: 1 },
    Sunday: { tasks: ["todo-review done"], looks: 0, requests: 1 },
    "next Monday": quiet,
  });
}, 600_000);

const TABLES = ["signals", "filter", "planner", "limits", "sandbox", "spare", "search", "nats", "http", "agents"];

test.each([
  ["work hours", { signals: WORK_HOURS }, 2 * HOUR],
  ["every table present but empty", Object.fromEntries(TABLES.map((name) => [name, {}])), 4 * HOUR],
])(
  "a green, unchanged repo costs no model request in 24 hours, with %s",
  async (_name, config, stepMs) => {
    const it = await plannerStack({ files, repo, config });
    await it.stack.startAll(PIPELINE);
    await it.atRest();
    await runUntil(it, it.clock.now() + 24 * HOUR, stepMs);
    const decisions = await listDecisions(it.bus, 100);
    expect(decisions.length).toBeGreaterThanOrEqual((24 * HOUR) / stepMs);
    for (const { reason } of decisions) expect(reason).toMatch(/Nothing has changed/);
    expect([it.model.requests, await it.tasks()]).toEqual([[], []]);
    const leases = async () => (await heldLeases(it.bus)).sort().join();
    await until("only two leases are being renewed", async () => (await leases()) === "poll-heads,reconciler");
  },
  600_000,
);
