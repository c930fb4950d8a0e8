// Uses the commands, routes and public subjects of a build. A step notes an answer only where timing cannot change it.
import { stringify } from "smol-toml";
import { call, say, startModel } from "../support/model.js";
import { makeRepo } from "../support/repo.js";
import { writeFiles } from "../support/scratch.js";
import { until } from "../support/wait.js";
import { RELEASES } from "./builds.js";
import { install } from "./installation.js";
import { leaveWorkOpen, setScene, shell, workThroughTheNight } from "./night.js";

/** docs/signals.md calls the others internal. */
const SUBJECTS = ["nightkeep.signal.>", "nightkeep.activity", "nightkeep.task.>"];

/** The first release has no `add`, and no routes to submit, revise or search. */
const isFirstRelease = (build) => build === RELEASES[0];

async function listen(keep) {
  const nats = await keep.connect();
  for (const subject of SUBJECTS)
    nats.subscribe(subject, {
      callback: (_, message) => keep.note(`subject ${message.subject} carries`, JSON.parse(message.string())),
    });
  await nats.flush();
  return nats;
}

async function publish(keep, nats) {
  const send = (subject, body) =>
    nats.request(subject, JSON.stringify(body), { timeout: 30_000 }).catch((error) => {
      throw new Error(`Nothing acknowledges the subject ${subject}: ${error.message}`);
    });
  const sent = { id: "outside", repo: "app", key: "e2e", session: "ci", summary: "It times out" };
  await send("nightkeep.signal.check_failed", { ...sent, data: { job: 7 } });
  await send("nightkeep.signal.echo", { id: "echo", repo: "app", data: { branch: "nightkeep/a" } });
  await send("nightkeep.signal.stray", { id: "stray", repo: "no-such-repo" });
  await send("nightkeep.activity", { session: "editor", repo: "app", summary: "Reworking the parser" });
  // Activity with no session is the one dead letter that anyone can cause.
  await send("nightkeep.activity", {});
  await keep.watch("activity with no session is a dead letter", "/api/status", (all) => all.dead_letters.count > 0);
  const rows = await keep.watch("the signals are decided", "/api/signals", (all) => {
    return all.some(({ outcome }) => outcome === "rejected") && all;
  });
  const row = rows.find(({ id }) => id === sent.id) ?? {};
  for (const field of Object.keys(sent).filter((each) => row[each] === sent[each]))
    keep.facts.add(`subject nightkeep.signal.<kind> takes the field ${field}`);
  keep.facts.add(`a signal about an own branch is ${rows.find(({ id }) => id === "echo")?.outcome}`);
}

/** One task goes round every way to answer it. The pause keeps it where each answer leaves it. */
async function answerEveryWay({ keep, runTo }) {
  const review = { id: "look", action: { type: "review", artifact: "README.md" } };
  const ask = (way) => runTo("waiting", `Answer by ${way}`, [review]);
  const ways = ["cli", "approvals", "tasks"].flatMap((way) => [`${way} approve`, `${way} deny`]);
  const asked = await Promise.all(ways.map(ask));
  await keep.api("POST /api/pause");
  for (const [index, task] of asked.entries()) {
    const [way, answer] = ways[index].split(" ");
    const id = way === "tasks" ? task.id : task.approvals[0].id;
    await (way === "cli" ? keep.cli(answer, id) : keep.api(`POST /api/${way}/ID/${answer}`, { id }));
  }
  const [{ id }] = asked;
  await keep.answers(409, "POST /api/approvals/ID/deny", asked[0].approvals[0]);
  await keep.api("POST /api/tasks/ID/cancel", { id });
  await keep.api("POST /api/tasks/ID/retry", { id, body: '{"note":"Again"}' });
  await keep.cli("cancel", id);
  await keep.cli("retry", id, "--note", "Once more");
}

/** The pause keeps each task where its request leaves it. */
async function submitReviseAndSearch(keep, offered) {
  const body = JSON.stringify({
    goal: "Greet over HTTP",
    repo: "app",
    type: "implementation",
    priority: 1,
    tool_calls: 3,
    plan: stringify({ steps: [shell("greet", "echo hello")] }),
  });
  const request = { body, headers: { "idempotency-key": "tour" } };
  await keep.answers(201, "POST /api/tasks", request);
  await keep.answers(200, "POST /api/tasks", request);
  await keep.answers(400, "POST /api/tasks", { body: "{}" });

  const revision = { id: offered.id, body: '{"note":"Say more"}' };
  await keep.answers(400, "POST /api/tasks/ID/revise", { ...revision, body: "{}" });
  await keep.api("POST /api/tasks/ID/revise", revision);

  await keep.watch("the search finds the task", "/api/search/tasks?q=Greet", ({ items }) => items.length > 0);
  await keep.api("GET /api/search/tasks?q=Greet&filter=active&limit=10");
}

async function look(keep, tasks) {
  for (const command of ["tasks", "signals", "audit"]) {
    await keep.cli(command, "--limit", "1000");
    await keep.api(`GET /api/${command}?limit=1000`);
  }
  for (const command of ["status", "digest"]) await keep.api(`GET /api/${command}`);
  await keep.cli("status");
  await keep.cli("digest", "--since", "2h");
  await keep.cli("beads export");
  await keep.api("GET /api/spend?days=7");
  for (const name of ["fix", "offered", "asksForStep", "asksForChange", "running"])
    await keep.cli("show", tasks[name].id);
  for (const task of Object.values(tasks)) {
    await keep.api("GET /api/tasks/ID", { id: task.id });
    await keep.api("GET /api/tasks/ID/logs?after=0&limit=1000", { id: task.id });
  }
  await keep.cli("logs", tasks.running.id);
  await keep.cli("logs", tasks.backlog.id.slice(0, 8), "-f");
  const { id } = tasks.offered;
  await keep.cli("diff", id);
  await keep.api("GET /api/tasks/ID/diff", { id });
  await keep.api(`GET /api/tasks/ID/captures/${tasks.offered.captures[0].name}`, { id });
  await keep.api("GET /");

  let text = "";
  for await (const chunk of (await keep.api("GET /api/events")).body.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    if (text.includes("\n\n")) break;
  }
  const event = keep.note("GET /api/events sends", JSON.parse(/^data: (.*)/m.exec(text)[1]));
  for (const topic of event.changed) keep.facts.add(`GET /api/events names ${topic}`);

  await keep.answers(400, "GET /api/tasks?limit=many");
  await keep.answers(401, "GET /api/tasks", { token: "another" });
  await keep.answers(404, "GET /api/tasks/ID", { id: "ffffffffffff" });
  await keep.exits(2, "show", "ffffffffffff");
  await keep.exits(2, "tasks", "--no-such-flag");
}

async function scrape(keep, services) {
  for (const service of services) {
    for (const path of ["/healthz", "/readyz"]) await keep.api(`GET ${path}`, { service });
    const text = await (await keep.api("GET /metrics", { service })).text();
    for (const [, metric, labels = ""] of text.matchAll(/^(\w+)(?:\{(.*)\})? /gm)) {
      // Only an accident of this run would serve it.
      if (metric === "nightkeep_actor_restarts_total") continue;
      keep.facts.add(`${service} serves ${metric}`);
      for (const pair of labels.match(/\w+="[^"]*"/g) ?? []) keep.facts.add(`${service} serves ${metric}{${pair}}`);
    }
  }
}

/** With all services up. */
export async function tourServices(build) {
  const scene = await setScene(build);
  const { keep, inbox } = scene;
  const { ports } = await keep.up();
  const nats = await listen(keep);
  const tasks = await workThroughTheNight(scene);
  await keep.cli("activity", "reworking the parser", "--session", "editor", "--repo", "app");
  await publish(keep, nats);
  Object.assign(tasks, await leaveWorkOpen(scene));
  const kinds = ["offered", "approval", "done", "failed", "notice"];
  for (const kind of kinds)
    await until(`a webhook has the kind ${kind}`, () => inbox.taken.some((each) => each.kind === kind));
  await keep.watch("the outbox is empty", "/api/status", ({ channels }) => channels[0].waiting === 0);
  for (const notification of inbox.taken) keep.note("a webhook gets", notification);
  await look(keep, tasks);
  await scrape(keep, Object.keys(ports));
  await nats.drain();

  await keep.cli("resume");
  await keep.api("POST /api/resume");
  await answerEveryWay(scene);
  if (!isFirstRelease(build)) await submitReviseAndSearch(keep, tasks.offered);
  await keep.stop();
  return keep.facts;
}

/** The commands that need no services, or start their own. */
export async function tourCommands(build) {
  const keep = install(build);
  const repo = makeRepo({ Makefile: "test:\n\ttrue\n" });
  const model = await startModel(({ tools }) =>
    tools.includes("create_task") ? call("create_task", { goal: "Read it all", read_only: true }) : say("All is well."),
  );
  const submit = (goal, step) => {
    writeFiles(keep.home, { "plan.toml": stringify({ goal, steps: [step] }) });
    return keep.cli("run", "--plan", "plan.toml", "--priority", "1", "--tool-calls", "3");
  };
  await keep.cli("init", repo.url);
  if (!isFirstRelease(build)) {
    await keep.exits(2, "add", repo.url);
    await keep.cli("add", makeRepo({ Makefile: "test:\n\ttrue\n" }).url, "--name", "other");
  }
  const configure = (settings) => writeFiles(keep.home, { "nightkeep.toml": stringify(settings) });
  configure({ no_such_key: 1 });
  await keep.exits(2, "up");
  configure({ repos: [{ url: `${repo.url}-gone` }] });
  await keep.exits(1, "doctor");
  const subscription = { billing: "subscription", token_limit: "5M", reset_window: "5h" };
  configure({ repos: [{ url: repo.url, test: "true" }], providers: [model.provider(subscription)] });

  await keep.cli("scan", "--dry-run");
  await keep.cli("spare start", "--for", "1h");
  await keep.cli("up --once");
  await keep.cli("spare report");
  await keep.cli("spare stop");
  await submit("Ask", shell("ask", "true", { tier: "destructive" }));
  await keep.exits(3, "up --once");
  await submit("Fail", shell("fail", "false"));
  await keep.exits(1, "up --once");
  await keep.cli("demo");
  return keep.facts;
}
