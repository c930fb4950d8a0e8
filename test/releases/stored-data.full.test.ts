import { expect, test } from "vitest";
import { RELEASES, TODAY } from "./builds.js";
import { losses } from "./compare.js";
import { install } from "./installation.js";
import { FINDING, leaveWorkOpen, merge, setScene, turnsOfSecondPart, workThroughTheNight } from "./night.js";

const STATES = "cancelled declined done failed merged offered queued running verifying waiting".split(" ");

/** All that a build tells of a store. Only the console runs, so no task moves meanwhile. */
async function readAll(keep, tasks) {
  await keep.up("--only", "console");
  // Who is running, and the times that follow the clock, are not stored.
  const { services, missing_services, ...status } = await keep.cli("status");
  const { at, since, ...digest } = await keep.cli("digest");
  const told = { status, digest, spend: await keep.api("GET /api/spend") };
  for (const command of ["tasks", "signals", "beads export"]) told[command] = await keep.cli(command);
  told.audit = await keep.cli("audit", "--limit", "10000");
  for (const [name, { id }] of Object.entries(tasks)) {
    const show = await keep.cli("show", id);
    const logs = await keep.api("GET /api/tasks/ID/logs", { id });
    const diff = show.has_patch ? await keep.api("GET /api/tasks/ID/diff", { id }) : null;
    const images = [];
    for (const capture of show.captures) {
      const image = await keep.api(`GET /api/tasks/ID/captures/${capture.name}`, { id });
      images.push(Buffer.from(await image.arrayBuffer()).toString("base64"));
    }
    told[`task ${name}`] = { show, logs, diff, images };
  }
  await keep.stop();
  return told;
}

test.for(RELEASES)(
  "the store of $name opens whole, and its open work is finished",
  { timeout: 400_000 },
  async (release) => {
    const scene = await setScene(release);
    const { app, lib, model, keep: old } = scene;
    await old.up();
    const tasks = { ...(await workThroughTheNight(scene)), ...(await leaveWorkOpen(scene)) };
    await old.crash();

    const before = await readAll(old, tasks);
    expect([...new Set(before.tasks.map(({ state }) => state))].sort()).toEqual(STATES);
    expect(before.tasks).toHaveLength(Object.keys(tasks).length);
    expect(before.status).toMatchObject({ paused: true, signals: { held: 2 } });
    expect(before.status.spend.spent.usd).toBeGreaterThan(0);
    expect(before["task offered"].images).toHaveLength(2);
    expect(losses(before, await readAll(install(TODAY, old.home), tasks))).toEqual([]);

    scene.configure({ filter: { max_hourly: 100 } });
    scene.unblock();
    const earlierRequests = model.requests.length;
    const keep = install(TODAY, old.home, { LOCKED_KEY: "a-made-up-key" });
    await keep.up();
    await keep.cli("resume");
    for (const name of ["asksForStep", "asksForChange"]) await keep.cli("approve", tasks[name].approvals[0].id);
    merge(app, tasks.offered);
    merge(lib, tasks.fix, tasks.backlog);

    const fileOf = async (repo, task, file) =>
      repo.remote("show", `${(await keep.reaches(task, "offered")).branch}:${file}`);
    expect(await fileOf(app, tasks.asksForStep, "asked.txt")).toBe("before\nbefore");
    expect(await fileOf(app, tasks.asksForChange, "guarded.txt")).toBe("x");
    expect(await fileOf(app, tasks.lacksKey, "notes.txt")).toMatch(/^Note/);
    expect(await fileOf(lib, tasks.queued, "notes.txt")).toMatch(/^Note/);
    expect(await fileOf(app, tasks.verifying, "slow.txt")).toBe("x");
    expect(await fileOf(app, tasks.running, "parts.txt")).toBe("first\nagent\nthird");
    // Starting over would give the same file, but not these: only the reply that never came is asked for again.
    expect(turnsOfSecondPart(model)).toEqual([0, 1, 1]);
    const logs = await keep.cli("logs", tasks.running.id);
    const ofFirstStep = (lines) => lines.filter(({ step }) => step === "first").length;
    expect(ofFirstStep(logs)).toBeGreaterThan(0);
    expect(ofFirstStep(logs)).toBe(ofFirstStep(before["task running"].logs));

    for (const name of ["offered", "fix", "backlog"]) await keep.reaches(tasks[name], "merged");
    const isOffered = (goal) => (all) => all.some((task) => task.goal.includes(goal) && task.state === "offered");
    await keep.watch("the issue that was blocked is offered", "/api/tasks", isOffered("Mention the licence"));
    const released = await keep.watch("the held signal has led to a task", "/api/signals", (rows) =>
      rows.find(({ id, tasks }) => id === "second" && tasks.length > 0),
    );
    await keep.reaches({ id: released.tasks[0], goal: "the held signal's task" }, "done");

    // Memory shows only in prompts. The release's report on lib is the one place that this sentence can come from.
    const isFor = (goal) => (request) => request.prompt.includes(goal);
    const remembered = model.requests.slice(earlierRequests).find(isFor(tasks.queued.goal)).text;
    for (const words of [FINDING, tasks.skill.goal, tasks.fix.goal]) expect(remembered).toContain(words);

    const status = await keep.cli("status");
    expect(status).toMatchObject({ signals: { held: 0 }, dead_letters: { count: 0 } });
    expect(status.spend.spent.usd).toBeGreaterThan(before.status.spend.spent.usd);
    const after = await keep.cli("tasks");
    // The two are the blocked issue's and the held signal's: nothing that the release did is done again.
    expect(after).toHaveLength(before.tasks.length + 2);
    for (const name of ["skill", "merged", "declined", "cancelled", "done", "failed"])
      expect(losses(before[`task ${name}`].show, await keep.api("GET /api/tasks/ID", tasks[name]), name)).toEqual([]);
  },
);
