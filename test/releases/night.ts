// One night's work, which leaves a task in every state. It uses only what the first release offers.
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { startInbox } from "../support/inbox.js";
import { bash, held, say, startModel, write } from "../support/model.js";
import { makeRepo } from "../support/repo.js";
import { scratch, writeFiles } from "../support/scratch.js";
import { until } from "../support/wait.js";
import { install } from "./installation.js";

export const FINDING = "The cache is keyed by tenant.";
export const HALF_WAY = "Write in three parts";
/** Two grey pixels. */
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAIAAAABCAAAAADRSSBWAAAAC0lEQVR4nGNg+A8AAQIBAEK+vGgAAAAASUVORK5CYII=";
const SKILL = "---\ndescription: Report on the deploy\nautonomous: true\non: [deploy_done]\n---\n\nLook around.\n";
const ISSUES = [
  { id: "lib-1", title: "Add a licence", status: "open", priority: 1, issue_type: "task", labels: ["legal"] },
  {
    id: "lib-2",
    title: "Mention the licence",
    status: "open",
    dependencies: [{ issue_id: "lib-2", depends_on_id: "lib-1", type: "blocks" }],
  },
];

export const shell = (id, command, more = {}) => ({ id, action: { type: "shell", command }, ...more });

/** A zone where it is about noon, so that no test meets the ledger's midnight. */
function zoneAtNoon() {
  const hours = new Date().getUTCHours() - 12;
  return `Etc/GMT${hours < 0 ? "" : "+"}${hours}`;
}

/** Two repos, a scripted model, a webhook and a config, with nothing started. */
export async function setScene(build) {
  const keep = install(build);
  const gate = scratch();
  // Under root, a sandbox runs as another user.
  chmodSync(gate, 0o755);
  const app = makeRepo({ "README.md": "# app\n" });
  const lib = makeRepo({ "README.md": "# lib\n", "tidy.txt": "" }, { name: "lib" });
  const inbox = await startInbox();
  const lastTurn = held(say("Wrote all three."));
  const model = await startModel(({ tools, prompt }) => {
    if (tools.includes("create_task")) return say("Nothing to do.");
    if (!tools.includes("write")) return say(FINDING);
    if (prompt.includes("Append the second part")) return [bash("echo agent >> parts.txt"), lastTurn];
    return [write("notes.txt", `Note ${model.requests.length}\n`), say("Wrote a note.")];
  });
  const settings = {
    timezone: zoneAtNoon(),
    skills: ["skills"],
    repos: [
      {
        url: app.url,
        poll: "1s",
        // A change that adds slow.txt stays with the verifier until the gate opens.
        test: `while [ -e slow.txt ] && [ ! -e ${gate}/open ]; do sleep 0.1; done`,
        capture: `echo ${PNG} | base64 -d > "$NIGHTKEEP_CAPTURE_DIR/home.png"`,
        protect: ["guarded.txt"],
      },
      { url: lib.url, poll: "1s", checks: { tidy: { run: "test -e tidy.txt", fix: "touch tidy.txt" } } },
    ],
    providers: [
      model.provider({ price: { input: 3, output: 15 } }),
      model.provider({ name: "locked", api_key_env: "LOCKED_KEY", price: { input: 1, output: 5 } }),
    ],
    agents: { locked: { provider: "locked", types: ["locked"] } },
    limits: { daily_tokens: "100M", daily_usd: 500, max_concurrent_checks: 3, max_open_offers: 20 },
    filter: { max_hourly: 1 },
    sandbox: { mounts: [gate] },
    channels: [inbox.channel("hook")],
  };
  const configure = (more) => writeFiles(keep.home, { "nightkeep.toml": stringify({ ...settings, ...more }) });
  configure({});
  writeFiles(keep.home, {
    "skills/deploy/SKILL.md": SKILL,
    "issues.jsonl": ISSUES.map((issue) => `${JSON.stringify(issue)}\n`).join(""),
  });

  let plans = 0;
  function planFile(plan) {
    const name = `plan-${plans++}.toml`;
    writeFiles(keep.home, { [name]: stringify({ repo: "app", ...plan }) });
    return join(keep.home, name);
  }
  const EXIT_CODES = { offered: 0, done: 0, failed: 1, waiting: 3 };
  return {
    keep,
    app,
    lib,
    inbox,
    model,
    settings,
    configure,
    planFile,
    /** Follows a task to `state`. Only there is what `run` prints the same each time. */
    async runTo(state, goal, steps, more = {}) {
      const task = await keep.exits(EXIT_CODES[state], "run --wait", goal, "--plan", planFile({ steps, ...more }));
      return keep.reaches(task, state);
    },
    unblock() {
      writeFiles(gate, { open: "" });
      lastTurn.release();
    },
  };
}

export function merge(repo, ...tasks) {
  for (const { branch } of tasks) repo.git("pull", "--quiet", "--no-rebase", "--no-edit", "origin", branch);
  repo.git("push", "--quiet", "origin", "HEAD");
}

/** Brings tasks to rest in each state but `queued`, `running` and `verifying`. Gives them by name. */
export async function workThroughTheNight({ keep, app, lib, runTo, planFile }) {
  const offer = (name, more = {}) => runTo("offered", `Add ${name}`, [shell("add", `echo x > ${name}.txt`)], more);
  const taskFrom = (source, state) =>
    keep.watch(`a task with the source ${source} is ${state}`, "/api/tasks", (all) =>
      all.find((task) => task.source === source && task.state === state),
    );

  lib.commit({ "tidy.txt": null }, "Turn the check red");
  // The first signal uses up the hour's limit, so every later one is held.
  await keep.cli("signal", "deploy_done", "it is out", "--repo", "lib", "--key", "first", "--id", "first");
  const tasks = { skill: await taskFrom("skill", "done"), fix: await taskFrom("rule", "offered") };
  await keep.cli("signal", "deploy_done", "--repo", "app", "--key", "second", "--session", "ci", "--id", "second");
  await keep.cli("beads import", "issues.jsonl", "--repo", "lib");

  const work = {
    backlog: taskFrom("backlog", "offered"),
    offered: offer("offered", { success: { visual_capture: true } }),
    merged: offer("merged"),
    declined: offer("declined"),
    cancelled: offer("cancelled"),
    // An output of this size is stored beside the task, and not in it.
    done: runTo("done", "Count", [shell("count", "seq 20000", { description: "Many lines" })]),
    failed: runTo("failed", "Fail", [shell("fail", "false"), shell("never", "true", { depends_on: ["fail"] })]),
    asksForStep: runTo("waiting", "Ask before a step", [
      shell("before", "echo before | tee -a asked.txt"),
      shell("after", 'cat "$NIGHTKEEP_OUTPUTS/before" >> asked.txt', { tier: "destructive", depends_on: ["before"] }),
    ]),
    asksForChange: runTo("waiting", "Change a protected file", [shell("add", "echo x > guarded.txt")]),
    lacksKey: keep.exits(3, "run --wait", "Use the other provider", "--type", "locked", "--plan", planFile({})),
  };
  const results = await Promise.all(Object.values(work));
  for (const [index, name] of Object.keys(work).entries()) tasks[name] = results[index];

  merge(app, tasks.merged);
  app.remote("branch", "--delete", "--force", tasks.declined.branch);
  await keep.cli("cancel", tasks.cancelled.id);
  for (const state of ["merged", "declined"]) await keep.reaches(tasks[state], state);
  await keep.watch("the offer is withdrawn", `/api/tasks/${tasks.cancelled.id}`, ({ history }) =>
    history.some(({ kind }) => kind === "withdrawn"),
  );
  await keep.watch("the second signal and the failure are held", "/api/status", ({ signals }) => signals.held === 2);
  return tasks;
}

/** Leaves one task in each of `running`, `verifying` and `queued`, and the installation paused. */
export async function leaveWorkOpen({ keep, model, planFile }) {
  const run = (goal, plan) => keep.cli("run", goal, "--plan", planFile(plan));
  const running = await run(HALF_WAY, {
    steps: [
      shell("first", "echo first >> parts.txt"),
      { id: "second", depends_on: ["first"], action: { type: "implement", spec: "Append the second part" } },
      shell("third", "echo third >> parts.txt", { depends_on: ["second"] }),
    ],
  });
  const verifying = await run("Be slow to check", { steps: [shell("add", "echo x > slow.txt")] });
  await keep.reaches(verifying, "verifying");
  await until("the agent has had its first turn", () => turnsOfSecondPart(model).includes(1));
  await keep.cli("pause");
  return { running, verifying, queued: await run("Wait for the morning", { repo: "lib" }) };
}

export const turnsOfSecondPart = (model) =>
  model.requests.filter(({ prompt }) => prompt.includes("Append the second part")).map(({ position }) => position);
