import { expect, test } from "vitest";
import { changeLedger } from "#shared/budget/ledger.js";
import { withHistory } from "#shared/domain/ledger.js";
import { saveArtifact } from "#shared/store/artifacts.js";
import { appendDecisions } from "#shared/store/signals.js";
import { getTask } from "#shared/store/tasks.js";
import { appendTranscript } from "#shared/store/transcripts.js";
import { until } from "../../support/wait.js";
import { PROVIDER } from "../commands/seed.js";
import { makeScene, PATCH, TOKEN } from "./scene.js";

async function startApi(settings = {}) {
  const scene = await makeScene(settings);
  const service = await scene.stack.start("console");
  const send = (path, init = {}) =>
    service.fetch(`/api${path}`, { ...init, headers: { authorization: `Bearer ${TOKEN}`, ...init.headers } });
  const answer = async (response) => ({ status: response.status, json: await response.json() });
  const get = async (path) => answer(await send(path));
  const post = async (path, body = undefined, headers = {}) =>
    answer(await send(path, { method: "POST", body, headers }));
  return { ...scene, service, send, get, post };
}

const refusal = (status, text) => ({ status, json: { error: expect.stringContaining(text) } });

test("only the token in its header opens the API, and only for requests from the dashboard's own site", async () => {
  const { service, bus, waiting, post } = await startApi();
  await waiting("aaa1");
  const reads = [
    "tasks",
    "tasks/aaa1",
    "tasks/aaa1/logs",
    "tasks/aaa1/diff",
    "tasks/aaa1/captures/a.png",
    "digest",
    "status",
    "signals",
    "audit",
    "spend",
    "events",
    "search/tasks",
    "search/signals",
    "unknown",
  ];
  const actions = [
    "tasks/aaa1/approve",
    "approvals/aaa1-1/deny",
    "tasks/aaa1/cancel",
    "tasks/aaa1/retry",
    "tasks/aaa1/revise",
    "tasks/aaa1/answer",
    "providers/main/resume",
    "pause",
    "resume",
  ];
  const wrong = [
    {},
    { authorization: "Bearer " },
    { authorization: `Bearer ${TOKEN}x` },
    { authorization: TOKEN },
    { cookie: `token=${TOKEN}` },
  ];
  const requests = [...reads.map((path) => ["GET", path]), ...[...actions, "tasks"].map((path) => ["POST", path])];
  for (const [method, path] of requests) {
    const answers = await Promise.all(
      wrong.map((headers) => service.fetch(`/api/${path}?token=${TOKEN}`, { method, headers })),
    );
    expect(
      answers.map(({ status }) => status),
      path,
    ).toEqual(wrong.map(() => 401));
  }
  for (const headers of [
    { origin: "https://other.example.com" },
    { origin: "null" },
    { "sec-fetch-site": "same-site" },
  ]) {
    expect(await post("/tasks/aaa1/approve", undefined, headers)).toEqual(refusal(403, "other sites"));
  }
  const preflight = await service.fetch("/api/pause", {
    method: "OPTIONS",
    headers: { origin: "https://other.example.com" },
  });
  expect(preflight.headers.get("access-control-allow-origin")).toBeNull();
  expect((await getTask(bus, "aaa1")).state).toBe("waiting");
  expect((await post("/tasks/aaa1/approve", undefined, { origin: await service.url() })).status).toBe(200);

  for (const path of ["/healthz", "/readyz", "/metrics", "/app.js"])
    expect((await service.fetch(path)).status).toBe(200);
  const shell = await service.fetch("/");
  expect(shell.headers.get("content-security-policy")).toMatch(
    /default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
  );
  expect(await shell.text()).not.toMatch(new RegExp(`${TOKEN}|aaa1`));
});

test("it answers as the command line does, takes actions once, and names what is wrong with a request", async () => {
  const { stack, bus, get, post, send, ...scene } = await startApi();
  const png = Buffer.from([0x89, 0x50, 0x4e, 0x47, 0, 0xff]);
  await scene.waiting("aaa1", {}, [{ name: "after-home.png", blob: await saveArtifact(bus, "aaa1", "capture", png) }]);
  await scene.failed("aab2", "It broke.");
  await scene.offered("ccc3");
  await scene.apply("ccc3", { type: "offer_settled", outcome: "merged", reason: "It was merged." });
  for (const text of ["one", "two", "three"]) {
    await appendTranscript(bus, "aaa1", {
      at: "2027-03-01T10:00:00Z",
      attempt: 1,
      step: "agent",
      event: { type: "text", text },
    });
  }
  const spent = (usd) => ({ tool_calls: 0, input_tokens: 900, output_tokens: 100, usd });
  const days = [
    ["2027-01-01", 9],
    ["2027-02-27", 0.5],
    ["2027-03-01", 0.25],
  ];
  await changeLedger(bus, (empty) =>
    days.reduce((ledger, [day, usd]) => withHistory(ledger, day, "main", spent(usd)), empty),
  );

  const [listed, shown] = await Promise.all([stack.json("tasks"), stack.json("show", "aaa1")]);
  expect(listed).toHaveLength(3);
  expect((await get("/tasks")).json).toEqual(listed);
  expect((await get("/tasks?limit=1")).json).toEqual(listed.slice(0, 1));
  expect((await get("/tasks/aaa")).json).toEqual(shown);
  expect((await get("/tasks/aaa1/diff")).json).toEqual({ patch: PATCH, truncated: false });
  expect(Buffer.from(await (await send("/tasks/aaa1/captures/after-home.png")).arrayBuffer())).toEqual(png);
  const [line] = (await get("/tasks/aaa1/logs?limit=1")).json;
  expect((await get(`/tasks/aaa1/logs?after=${line.sequence}`)).json.map(({ event }) => event.text)).toEqual([
    "two",
    "three",
  ]);
  expect((await get("/spend?days=3")).json).toMatchObject({
    days: [
      { day: "2027-02-27", usd: 0.5 },
      { day: "2027-02-28", usd: 0 },
      { day: "2027-03-01", usd: 0.25 },
    ],
    merged: [{ id: "ccc3", usage: { usd: 0.25 } }],
    per_merged_branch: { usd: 0.75, tokens: 2000 },
  });

  expect(await get("/tasks?limit=many")).toEqual(refusal(400, "limit: must be a whole number"));
  expect(await get("/tasks/a.*")).toEqual(refusal(400, "The id"));
  expect(await get("/tasks/aa")).toEqual(refusal(404, '2 tasks start with "aa"'));
  expect(await get("/tasks/ccc3/captures/after-home.png")).toEqual(refusal(404, "no such capture"));
  expect(await post("/approvals/fff-1/approve")).toEqual(refusal(404, "No task"));
  expect(await post("/tasks/aab2/retry", "{")).toEqual(refusal(400, "not JSON"));
  expect(await post("/tasks/aab2/retry", '{"nose":"x"}')).toEqual(refusal(400, "nose"));
  expect(await post("/tasks/aab2/retry", JSON.stringify({ note: "x".repeat(200_000) }))).toEqual(
    refusal(413, "128 KiB"),
  );

  expect(await post("/tasks/aab2/revise", "{}")).toEqual(refusal(400, "note"));
  expect(await post("/tasks/aab2/revise", '{"note":"Rename it"}')).toEqual(refusal(409, "No provider"));

  const answers = await Promise.all([post("/approvals/aaa1-1/deny"), post("/approvals/aaa1-1/deny")]);
  expect(answers).toContainEqual({ status: 200, json: expect.objectContaining({ state: "declined" }) });
  expect(answers).toContainEqual(refusal(409, "no longer open"));
  expect((await post("/tasks/aab2/retry", '{"note":"Try harder"}')).json.state).toBe("queued");
  expect((await getTask(bus, "aab2")).note).toBe("Try harder");
  expect((await post("/tasks/aab2/cancel")).json.state).toBe("cancelled");
  await post("/pause");
  expect((await get("/status")).json.paused).toBe(true);
  expect((await get("/audit?limit=1")).json[0].detail).toBe("Paused by a person through the console.");
});

test("the event stream tells of changes, watches NATS only while it is read, and outlives an outage", async () => {
  const { stack, bus, service, send, get, create } = await startApi();
  await create("aaa1");
  const isWatching = async () => {
    const consumers = await bus.manager.consumers.list("KV_nightkeep_tasks").next();
    return consumers.some((consumer) => consumer.push_bound);
  };
  function listen() {
    const over = new AbortController();
    const heard = { text: "", stop: () => over.abort() };
    const keep = new WritableStream({
      write(text) {
        heard.text += text;
      },
    });
    send("/events", { signal: over.signal })
      .then(({ body }) => body.pipeThrough(new TextDecoderStream()).pipeTo(keep))
      .catch(() => {});
    return heard;
  }
  await send("/events", { method: "HEAD" });
  expect(await isWatching()).toBe(false);

  const heard = listen();
  await until("the first changes are told", () => heard.text.split('"tasks"').length > 2);
  expect(await isWatching()).toBe(true);
  heard.text = "";
  await create("bbb2");
  await until("the new task is told", () => heard.text.includes('"tasks"'));
  heard.stop();
  await until("the watch has ended", async () => !(await isWatching()));

  await stack.nats.kill();
  await until("the console has noticed", async () => (await service.fetch("/readyz")).status === 503);
  expect(await get("/tasks")).toEqual(refusal(503, "NATS cannot be reached"));
  await stack.nats.restart();
  const again = await until("it answers again", async () => (await get("/tasks")).status === 200 && listen());
  await until("it streams again", () => again.text.includes("changed"));
  expect(await service.stop()).toBe(0);
});

test("new work is checked as `run` checks it, and a repeated request makes no second task", async () => {
  const { stack, get, post } = await startApi({ providers: [PROVIDER] });
  const submit = (body, key) => post("/tasks", JSON.stringify(body), key ? { "idempotency-key": key } : {});
  for (const [body, cause] of [
    [{ goal: " " }, "no goal"],
    [{ goal: "x".repeat(20_001) }, "20001 characters"],
    [{ goal: "a\0b" }, "NUL"],
    [{ goal: "Do it", repo: "ap" }, 'Did you mean "app"'],
    [{ goal: "Do it", priority: 5 }, "priority: must be a number from 0"],
    [{ goal: "Do it", tool_calls: -1 }, "tool_calls: must be a whole number"],
    [{ goal: "Do it", source: "rule" }, "source"],
    [{ goal: "Do it", plan: "agent.name = 'nobody'" }, 'Unknown agent "nobody"'],
    [{ goal: "Do it", plan: "budget.input_tokens = 5000000" }, "never fit"],
    [{ plan: "goal = " }, "plan"],
    [[], "The body"],
  ]) {
    expect(await submit(body, "first")).toEqual(refusal(400, cause));
  }
  expect((await get("/tasks")).json).toEqual([]);

  const work = { goal: "Why so slow? \ud83d", type: "Research", priority: 0, tool_calls: 3 };
  for (const key of ["first", undefined]) {
    const answers = await Promise.all([1, 2, 3, 4].map(() => submit(work, key)));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 200, 201]);
    expect(new Set(answers.map(({ json }) => json.id)).size).toBe(1);
    expect(answers[0].json).toMatchObject({
      goal: "Why so slow? \uFFFD",
      type: "research",
      priority: 0,
      source: "person",
    });
  }
  expect(await submit({ goal: "Other work" }, "first")).toEqual(refusal(409, "That key was used"));
  stack.clock.advance(60_000);
  expect([(await submit(work, "first")).status, (await submit(work)).status]).toEqual([200, 201]);
  expect((await get("/tasks")).json).toHaveLength(3);
});

test("an action that names what its sender saw is refused once the task has news, but not for routine progress", async () => {
  const { get, post, ...scene } = await startApi({ providers: [PROVIDER] });
  const seen = async (id) => (await get(`/tasks/${id}`)).json.history.at(-1).n;
  const note = '{"note":"Use the first"}';
  const changed = refusal(409, "has changed since you saw it");

  await scene.offered("aaa1");
  expect(await post("/tasks/aaa1/cancel?seen=1")).toEqual(changed);
  expect(await post("/tasks/aaa1/cancel?seen=999")).toEqual(changed);
  expect(await post("/tasks/aaa1/cancel?seen=")).toEqual(refusal(400, "seen"));
  const offered = await seen("aaa1");
  expect((await post(`/tasks/aaa1/revise?seen=${offered}`, note)).json.revisions).toBe(1);
  await scene.hold("aaa1", "baseline", { type: "fail", reason: "No luck." });
  expect(await post(`/tasks/aaa1/revise?seen=${offered}`, note)).toEqual(changed);

  await scene.asks("bbb2", "Which one?");
  const asked = await seen("bbb2");
  expect(await post("/tasks/bbb2/answer")).toEqual(refusal(400, "must give the answer"));
  expect((await post(`/tasks/bbb2/answer?seen=${asked}`, note)).json.state).toBe("queued");
  await scene.asks("bbb2", "And delete the other?");
  for (const action of ["answer", "retry"])
    expect(await post(`/tasks/bbb2/${action}?seen=${asked}`, note)).toEqual(changed);
  await post("/tasks/bbb2/cancel");
  expect(await post("/tasks/bbb2/answer", note)).toEqual(refusal(409, "no open question"));

  await scene.create("ccc3", { plan: { agent: { type: "research" } } });
  await scene.hold("ccc3", "execute", { type: "attempt_started", base: { branch: "main", commit: "base" } });
  expect(await seen("ccc3")).toBe(2);
  expect((await post("/tasks/ccc3/cancel?seen=1")).json.state).toBe("cancelled");
  expect(await post("/providers/mian/resume")).toEqual(refusal(404, 'Did you mean "main"'));
});

test("a search and its counts cover all tasks and signals, and follow their changes", async () => {
  const { stack, bus, get, ...scene } = await startApi();
  expect((await get("/search/tasks")).json).toEqual({ v: 1, items: [], has_more: false, counts: {} });
  await scene.offered("aaa1", { goal: "Café menus" });
  stack.clock.advance(1000);
  await Promise.all(Array.from({ length: 210 }, (_, n) => scene.create(`newer${n}`)));
  const all = (await get("/search/tasks")).json;
  expect([all.items.length, all.has_more, all.counts]).toEqual([200, true, { all: 211, active: 210, offered: 1 }]);
  for (const query of ["q=origin/nightkeep/aaa1", "q=MENUS+cafe%CC%81", "q=0ffe4", "filter=offered"])
    expect((await get(`/search/tasks?${query}`)).json.items, query).toMatchObject([{ id: "aaa1" }]);
  await scene.apply("aaa1", { type: "offer_settled", outcome: "merged", reason: "It was merged." });
  expect((await get("/search/tasks")).json.counts).toEqual({ all: 211, active: 210, closed: 1 });

  const row = (n, outcome, count = 1) => ({
    ...{ ref: `public-${n}`, id: `id-${n}`, kind: "ci", repo: "app", key: `key-${n}.`, session: null, summary: "" },
    ...{ outcome, reason: "", tasks: [], count, at: "2027-03-01T10:00:00Z" },
  });
  const rows = [row(0, "dropped", 500), ...Array.from({ length: 300 }, (_, n) => row(n + 1, "passed"))];
  await appendDecisions(bus, { v: 1, type: "batch", batch: 1, rows, replaced: [] });
  expect((await get("/search/signals")).json.counts).toEqual({ all: 800, dropped: 500, passed: 300 });
  expect((await get("/search/signals?q=key-1.")).json.items).toMatchObject([{ id: "id-1" }]);
});
