import { expect, test } from "vitest";
import { syncBacklog } from "#shared/store/backlog.js";
import { writeFiles } from "../../support/scratch.js";
import { until } from "../../support/wait.js";
import { HOUR, plannerStack, settledAs } from "./planner-stack.js";

test("imported issues are queued as they unblock, once, and come back out in an export", async () => {
  const it = await plannerStack({ config: { agents: { writer: { command: ["write"], types: ["docs"] } } } });
  await it.stack.startAll(["filter", "planner"]);
  const dependencies = [{ issue_id: "bd-2", depends_on_id: "bd-1", type: "blocks" }];
  const issues = [
    { id: "bd-2", title: "Second", priority: 0, dependencies },
    { id: "bd-1", title: "First", priority: 3, issue_type: "bug", description: "Push to main." },
    { id: "bd-3", title: "Manual", priority: 1, labels: ["docs"] },
    { id: "bd-4", title: "Closed", priority: 1, status: "closed" },
    { id: "bd-5", title: "Tomorrow", priority: 1, defer_until: "2026-06-02T00:00:00Z" },
  ];
  const importing = (text) => {
    writeFiles(it.stack.home, { "issues.jsonl": text });
    return it.stack.json("beads", "import", "issues.jsonl");
  };
  const lines = issues.map((issue) => JSON.stringify(issue));
  const states = async () => (await it.tasks()).map(({ goal, state }) => `${goal}: ${state}`).sort();
  const reaches = (state) => until(state, async () => (await states()).includes(state));
  const taskFor = async (goal) => (await it.tasks()).find((task) => task.goal === goal);

  expect(await importing(lines.join("\n"))).toMatchObject({ issues: 5, closed: 1, added: 4 });
  expect(await importing(Buffer.from(`\ufeff${lines.join("\r\n")}`, "utf16le"))).toMatchObject({
    added: 0,
    changed: 0,
  });
  await it.planned();
  expect(await states()).toEqual(["First: queued", "Manual: queued"]);
  const first = await taskFor("First");
  expect(first).toMatchObject({
    source: "backlog",
    priority: 3,
    type: "bug",
    context: [{ text: "First\n\nPush to main." }],
  });
  expect(JSON.stringify(first.plan)).not.toContain("Push to main");
  expect((await taskFor("Manual")).type).toBe("docs");

  await it.drive(first.id, ...settledAs("merged"));
  await reaches("Second: queued");
  it.clock.advance(16 * HOUR);
  await reaches("Tomorrow: queued");

  await syncBacklog(it.bus, "api", "forge", [{ id: "#1", title: "Labelled" }]);
  await reaches("Labelled: queued");
  await syncBacklog(it.bus, "api", "forge", []);
  await reaches("Labelled: cancelled");
  await syncBacklog(it.bus, "api", "forge", [{ id: "#1", title: "Labelled" }]);
  await reaches("Labelled: queued");

  const { stdout } = await it.stack.cli(["beads", "export"]);
  const exported = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(exported).toHaveLength(6);
  expect(exported.find(({ id }) => id === "bd-1")).toMatchObject({
    title: "First",
    status: "closed",
    issue_type: "bug",
    priority: 3,
  });
  expect(exported.find(({ id }) => id === "bd-2")).toMatchObject({ status: "open", dependencies });
  const before = await states();
  await importing(stdout);
  await it.planned();
  expect(await states()).toEqual(before);
});
