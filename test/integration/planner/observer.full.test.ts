import { expect, test } from "vitest";
import { readLedger } from "#shared/budget/ledger.js";
import { sessionKey, sessionStore } from "#shared/store/sessions.js";
import { getTask } from "#shared/store/tasks.js";
import { call, refuse, say, together } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { aJudgement } from "../../support/tasks.js";
import { until } from "../../support/wait.js";
import { create, HOUR, observing, plannerStack, settledAs, upTo } from "./planner-stack.js";

test("the clock's signals reach the model only after a change, with a bounded pack of what changed", async () => {
  const web = makeRepo({ "index.html": "" }, { name: "web" });
  const secret = "marker-secret-value";
  const config = { repos: [{ url: web.url }], planner: { effort: "low" } };
  const it = await observing({ config, env: { NIGHTKEEP_TOKEN: secret } });
  const { requests } = it.model;
  for (const kind of ["patrol", "morning_greeting", "daily_summary", "session_idle"]) {
    it.clock.advance(HOUR);
    expect((await it.send(kind)).reason).toMatch(/Nothing has changed/);
  }
  expect(requests).toEqual([]);

  const many = Object.fromEntries(Array.from({ length: 300 }, (_, n) => [`z/${n}.js`, `// TODO: ${"x".repeat(500)}`]));
  it.repo.commit({ "a.js": `let a;\n// TODO: retry with ${secret}\n`, ...many }, "Add the client");
  it.model.play([
    together(create("Retry failed requests", { scope: "a.js" }), call("notify", { message: "Look at a.js" })),
  ]);
  const { tasks } = await it.send("patrol");
  expect(await it.tasks()).toMatchObject([{ id: tasks[0], repo: "api", source: "observer", priority: 3 }]);
  expect(await it.notices()).toMatchObject([{ repo: "api", body: "Look at a.js" }]);
  expect(requests).toHaveLength(1);
  expect(requests[0].tools).toEqual(["create_task", "notify"]);
  expect(requests[0].body.reasoning_effort).toBe("low");
  expect(requests[0].prompt).toMatch(
    /^\[Event\].*\[Context\].*Mon 2026-06-01 12:00.*Add the client.*added a.js.*a.js:2: \/\/ TODO: retry.*\[History\].*\[Available Actions\]/s,
  );
  expect(requests[0].prompt.length).toBeLessThan(5000);
  expect(requests[0].text).not.toContain(secret);

  it.model.play([say("Nothing to do.")]);
  await it.drive(tasks[0], ...settledAs("declined"));
  await it.send("patrol");
  expect(requests).toHaveLength(1);

  const session = { v: 1, repo: "api", session: "s1", summary: "Half a refactor", sequence: 7, announced: null };
  await sessionStore(it.bus).put(sessionKey(session), { ...session, last_activity_at: "2026-06-01T11:50:00.000Z" });
  expect((await it.send("session_completed", { repo: "api", session: "s1" })).reason).toMatch(/found nothing to do/);
  await it.send("session_idle", { repo: "api", session: "s1" });
  await it.send("patrol");
  expect(requests).toHaveLength(2);
  expect(requests[1].prompt).toMatch(/11:50 s1: Half a refactor.*patrol: task "Retry failed requests"/s);

  it.model.play([create("RETRY failed requests!", { repo: "api" })]);
  it.clock.advance(100 * HOUR);
  expect((await it.send("weather")).reason).toMatch(/was declined/);
  const ledger = await readLedger(it.bus);
  expect(ledger.reservations).toEqual({});
  expect(JSON.stringify(ledger)).toContain('"input_tokens":200');
});

test("what the model returns is checked, and nonsense ends after three tries", async () => {
  const it = await observing({ config: { limits: { max_open_offers: 4 } } });
  const { requests } = it.model;
  it.model.play(() => together(call("bash", { command: "ls" }), call("create_task", "{")));
  expect(await it.send("poke")).toMatchObject({
    tasks: [],
    reason: expect.stringMatching(/still wrong or missing after 3 tries/),
  });
  expect(requests).toHaveLength(3);

  const greedy = { budget: { tool_calls: 999 }, may_edit_tests: true, success: { may_edit_tests: true }, steps: [{}] };
  it.model.play([
    create("Mend it", { scope: "/etc" }),
    create("Mend it", { ...greedy, tests: ["test"], type: "Docs" }),
  ]);
  await it.send("poke");
  expect(requests.at(-1).toolResults[0]).toMatch(/not inside the repo/);
  const [task] = await it.tasks();
  expect(task.type).toBe("docs");
  expect(task.plan).toEqual({
    ...{ goal: "Mend it", repo: "api", agent: { type: "implementation", scope: [] } },
    success: { tests: ["test"], visual_capture: false, may_edit_tests: false },
  });

  it.model.play([call("revise_plan", { approach: "Start from the parser.", scope: ["src"], ...greedy })]);
  await it.drive(task.id, ...upTo(aJudgement("fail")));
  await until("it is planned again", async () => (await getTask(it.bus, task.id)).stage === "execute");
  expect(requests.at(-1).prompt).toContain("Evidence of checks");
  expect((await getTask(it.bus, task.id)).plan).toEqual({
    ...task.plan,
    agent: { type: "implementation", scope: ["src"] },
    steps: [{ id: "agent", depends_on: [], action: { type: "implement", spec: "Mend it\n\nStart from the parser." } }],
  });

  it.model.play([together(...["a", "b", "c", "d", "e"].map((goal) => create(goal)))]);
  const { tasks } = await it.send("poke");
  expect(tasks).toHaveLength(3);
  const asked = requests.length;
  expect((await it.send("poke")).reason).toMatch(/max_open_offers/);
  expect(requests).toHaveLength(asked);

  it.model.play([refuse(500)]);
  const { plan } = await getTask(it.bus, tasks[0]);
  await it.drive(tasks[0], ...upTo(aJudgement("fail")));
  await until("it goes on", async () => (await getTask(it.bus, tasks[0])).stage === "execute");
  expect((await getTask(it.bus, tasks[0])).plan).toEqual(plan);
});

test("scan looks now, with a planner or without, and a dry run leaves no trace", async () => {
  const it = await plannerStack({ files: { "a.js": "// FIXME: leaks" } });
  it.model.play([together(create("Mend the leak"), call("notify", { message: "A leak" }))]);
  const dry = await it.stack.json("scan", "--dry-run");
  expect(dry).toMatchObject({
    dry_run: true,
    tasks: [{ goal: "Mend the leak" }],
    repos: [{ ok: true, notices: ["A leak"] }],
  });
  expect(it.model.requests[0].prompt).toContain("a.js:1: // FIXME: leaks");
  expect([await it.tasks(), await it.notices()]).toEqual([[], []]);

  await it.stack.start("planner");
  const { code, stdout } = await it.stack.cli(["scan"]);
  const [task] = await it.tasks();
  expect([code, stdout]).toEqual([0, expect.stringMatching(new RegExp(`${task.id} +3 +code +Mend the leak`))]);
  expect(it.model.requests[1].prompt).toContain("Your recent decisions: none");

  it.model.play([refuse(503)]);
  expect(await it.stack.cli(["scan"])).toMatchObject({ code: 1, stdout: expect.stringContaining("503") });
});

test("activity in a session of Nightkeep's own is no change", async () => {
  const it = await observing();
  const session = { v: 1, repo: "api", session: "nightkeep-t1", summary: "Mending", sequence: 7, announced: null };
  await sessionStore(it.bus).put(sessionKey(session), { ...session, last_activity_at: "2026-06-01T07:50:00.000Z" });
  expect((await it.send("patrol")).reason).toMatch(/Nothing has changed/);
  expect(it.model.requests).toEqual([]);
});
