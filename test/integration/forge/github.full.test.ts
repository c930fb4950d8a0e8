import { afterEach, describe, expect, it, vi } from "vitest";
import { newlyRedJobs } from "#services/verifier/offers/red-jobs.js";
import { redJobs } from "#shared/forge/forge.js";
import { openForge } from "#shared/forge/forges.js";
import { openTroubles } from "#shared/store/notices.js";
import { listDecisions } from "#shared/store/signals.js";
import { createTask } from "#shared/store/tasks.js";
import { bash, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { aTask } from "../../support/tasks.js";
import { until } from "../../support/wait.js";
import { entryOf, GREEN, makeKeep, PIPELINE } from "../verifier/keep.js";
import { operationOf } from "./github-api.js";
import { startGitHub, TOKEN } from "./github-server.js";

const COMMIT = "a".repeat(40);
const labelled = (number, more = {}) => ({
  number,
  title: `Issue ${number}`,
  labels: [{ name: "nightkeep" }],
  ...more,
});
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index + 1));

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

async function connect(token = TOKEN) {
  const hub = await startGitHub();
  vi.stubEnv("FORGE_TOKEN", token);
  const config = { kind: "github", apiUrl: hub.apiUrl, repo: "acme/app", tokenEnv: "FORGE_TOKEN" };
  return { hub, forge: await openForge(config, new AbortController().signal) };
}

it("has a stand-in that refuses what GitHub's description does not allow", () => {
  const at = (path) => new URL(`/repos/acme/app${path}`, "http://127.0.0.1");
  expect(() => operationOf("GET", at("/pulls?limit=5"))).toThrow("no parameter limit");
  expect(() => operationOf("GET", at("/pulls?state=merged"))).toThrow("allowed values");
  expect(() => operationOf("POST", at("/pulls"), { head: "a" })).toThrow("base");
  expect(() => operationOf("GET", at("/pulls/1")).reply(200, { state: "merged" })).toThrow("allowed values");
});

describe("reading GitHub", () => {
  it("pages through issues, leaves out pull requests, and sees a page added behind an unchanged one", async () => {
    const { hub, forge } = await connect();
    expect(await forge.openIssues("nightkeep")).toEqual([]);
    hub.issues = many(200, (number) => labelled(number, number === 7 ? { pull_request: {} } : { body: null }));
    expect(await forge.openIssues("nightkeep")).toHaveLength(199);
    hub.issues.push(labelled(201, { body: "Last" }));
    expect((await forge.openIssues("nightkeep")).at(-1)).toMatchObject({ number: 201, body: "Last" });
  });

  it("finds red check runs and statuses on any page, and asks again for free", async () => {
    const { hub, forge } = await connect();
    const run = (name, conclusion) => ({ commit: COMMIT, name, conclusion });
    hub.checkRuns = [
      ...many(120, (n) => run(`job ${n}`, "success")),
      run("running", null),
      run("stopped", "cancelled"),
      run("slow", "timed_out"),
    ];
    hub.statuses = ["pending", "error"].map((state) => ({
      commit: COMMIT,
      context: `ci/${state}`,
      state,
      target_url: "javascript:1",
    }));
    const failed = await redJobs(forge, COMMIT);
    expect(failed).toMatchObject([{ name: "slow" }, { name: "ci/error", url: null }]);
    expect(await redJobs(forge, COMMIT)).toEqual(failed);
    expect(hub.requests.map(({ status }) => status)).toEqual([200, 200, 200, 200, 304, 304, 304, 304]);
  });

  it("takes each workflow's latest run where the token may not read checks", async () => {
    const { hub, forge } = await connect();
    hub.refuse["checks/list-for-ref"] = { status: 403, body: { message: "Resource not accessible" } };
    const run = (name, conclusion) => ({ commit: COMMIT, name, path: `${name}.yml`, event: "push", conclusion });
    hub.workflowRuns = [run("lint", "success"), run("build", "failure"), run("lint", "failure")];
    expect(await redJobs(forge, COMMIT)).toMatchObject([{ name: "build" }]);
    const asked = hub.requests.length;
    await redJobs(forge, COMMIT);
    expect(hub.requests.slice(asked).map(({ status }) => status)).toEqual([304, 304]);
  });

  it("takes no red run of a timetable's for a red commit", async () => {
    const { hub, forge } = await connect();
    const events = ["schedule", "push", "dynamic"];
    hub.workflowRuns = events.map((event, id) => ({
      commit: COMMIT,
      name: event,
      path: event,
      event,
      check_suite_id: id,
      conclusion: "failure",
    }));
    hub.checkRuns = events.map((name, id) => ({ commit: COMMIT, name, conclusion: "failure", check_suite: { id } }));
    expect(await redJobs(forge, COMMIT)).toMatchObject([{ name: "push" }]);
    hub.refuse["checks/list-for-ref"] = { status: 403, body: { message: "Resource not accessible" } };
    expect(await redJobs(forge, COMMIT)).toMatchObject([{ name: "push" }]);
  });

  it("holds against an offer only the red jobs that its files can mend", async () => {
    const { hub, forge } = await connect();
    const base = "b".repeat(40);
    const onBase = { "test (push)": "success", docs: "failure", slow: "pending", "deploy-test": "success" };
    const red = ["test (pull_request)", "docs", "slow", "deploy-test", "lint", "DCO", "Check PR title", "Vercel"];
    hub.statuses = [
      ...Object.entries(onBase).map(([context, state]) => ({ commit: base, context, state })),
      ...red.map((context) => ({ commit: COMMIT, context, state: "failure" })),
    ];
    expect((await newlyRedJobs(forge, COMMIT, [base])).map(({ name }) => name)).toEqual([
      "test (pull_request)",
      "deploy-test",
      "lint",
    ]);
  });

  it("reads the rules that would refuse a push", async () => {
    const { hub, forge } = await connect();
    hub.rules = [{ type: "deletion" }, { type: "required_signatures" }];
    expect(await forge.pushRules("nightkeep/abc")).toEqual(["signatures"]);
  });

  it.each([
    [
      "a spent quota",
      403,
      { "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1600", date: new Date(1_000_000).toUTCString() },
      600,
    ],
    ["Retry-After", 429, { "retry-after": "90" }, 90],
    ["a secondary limit with no time", 403, {}, 60],
  ])("asks nothing until %s has passed", async (_name, status, headers, seconds) => {
    const { hub, forge } = await connect();
    vi.useFakeTimers({ toFake: ["Date"] });
    hub.refuse["checks/list-for-ref"] = { status, headers, body: { message: "You have exceeded a rate limit" } };
    await expect(redJobs(forge, COMMIT)).rejects.toMatchObject({ kind: "rate_limit" });
    vi.setSystemTime(Date.now() + seconds * 1000 - 1);
    await expect(forge.openIssues("nightkeep")).rejects.toThrow("rate limit");
    expect(hub.requests).toHaveLength(1);
    vi.setSystemTime(Date.now() + 1);
    expect(await forge.openIssues("nightkeep")).toEqual([]);
  });

  it.each([
    [{ status: 200 }, "empty or unexpected reply"],
    [{ status: 200, body: { login: "please" } }, "empty or unexpected reply"],
    [
      { status: 502, body: { message: `Bad gateway for ${TOKEN}` } },
      "502 to GET acme/app/issues: Bad gateway for [redacted]",
    ],
    [{ status: 404, body: { message: "Not Found" } }, "Check forge.repo"],
  ])("never takes %j for a list without issues", async (refusal, message) => {
    const { hub, forge } = await connect();
    hub.refuse["issues/list-for-repo"] = refusal;
    await expect(forge.openIssues("nightkeep")).rejects.toThrow(message);
  });

  it.each([
    ["", "FORGE_TOKEN is not set"],
    ["expired", "Put a token in FORGE_TOKEN"],
  ])("names the variable to mend for the token %j", async (token, remedy) => {
    await expect((await connect(token)).forge.openIssues("nightkeep")).rejects.toThrow(remedy);
  });
});

it("turns issues into one pull request each, follows them to their ends, and announces red CI once", async () => {
  const repo = makeRepo(GREEN);
  const hub = await startGitHub(repo);
  const model = await startModel([bash("env > note.txt")]);
  const forge = { kind: "github", api_url: hub.apiUrl, repo: "acme/app" };
  const keep = await makeKeep(
    { repos: [entryOf(repo, { forge })], providers: [model.provider()] },
    { GITHUB_TOKEN: TOKEN },
  );
  const { stack, bus, reaches, tasksOf, noticesOf } = keep;
  const from = (number) => (task) => task.origin.backlog_id?.includes(`#${number}`);
  const pullOf = (task) => hub.pulls.find(({ html_url }) => html_url === task.url);

  // A forge that refuses does not hold the branch back, and the pull request follows.
  hub.refuse["pulls/create"] = { status: 403, body: { message: "Resource not accessible" } };
  hub.issues = [labelled(11, { labels: [{ name: "nightkeep" }, { name: "P1" }] })];
  await stack.startAll(PIPELINE);
  expect((await reaches(repo, "offered", from(11))).url).toBeNull();
  expect(await noticesOf(repo)).toMatchObject([{ body: expect.stringContaining("Put a token in GITHUB_TOKEN") }]);

  // Now each pull request is made, but its reply is lost.
  hub.refuse["pulls/create"] = { status: 502, afterActing: true };
  hub.issues.push(labelled(12), labelled(13));
  const linked = (number) => reaches(repo, "offered", (task) => from(number)(task) && task.url);
  const offers = await Promise.all([11, 12, 13].map(linked));
  const [merged, closed, cancelled] = offers;
  expect(hub.pulls.map(({ head }) => head.ref).sort()).toEqual(repo.offers());
  expect(merged.priority).toBe(1);
  expect(pullOf(merged).body).toMatch(/Cause.*backlog.*Closes #11.*<details>.*checks: pass.*Cost.*1 tool call/s);
  const seenInSandbox = repo.remote("show", `${merged.branch}:note.txt`);
  expect(seenInSandbox).toContain("HOME=");
  expect(seenInSandbox).not.toContain(TOKEN);

  Object.assign(pullOf(merged), { state: "closed", merged_at: "2026-01-01T00:00:00Z" });
  pullOf(closed).state = "closed";
  await stack.json("cancel", cancelled.id);
  await Promise.all([
    reaches(repo, "merged", from(11)),
    reaches(repo, "declined", from(12)),
    reaches(repo, "cancelled", from(13)),
  ]);
  expect(pullOf(cancelled).state).toBe("closed");
  expect(hub.comments.filter(({ number }) => number < 11)).toMatchObject([
    { number: pullOf(cancelled).number, body: expect.stringContaining("withdrawn") },
  ]);

  const red = (commit, name) => ({ commit, name, conclusion: "failure" });
  hub.checkRuns = [red(repo.first, "e2e"), red(closed.offer.commit, "own branch")];
  const ciSignals = async () => (await listDecisions(bus, 100)).filter(({ key }) => key?.startsWith("ci:"));
  await until("the red job is announced", async () => (await ciSignals()).length > 0);

  hub.refuse["issues/list-for-repo"] = { status: 403, body: { message: "Resource not accessible" } };
  await until("the owner is told", async () =>
    (await openTroubles(bus)).some(({ title }) => title.includes("cannot be read")),
  );
  hub.refuse = {};
  await until("the trouble is over", async () => (await openTroubles(bus)).length === 0);
  expect((await noticesOf(repo)).filter(({ title }) => title.includes("cannot be read"))).toHaveLength(1);
  expect(await ciSignals()).toMatchObject([{ kind: "check_failed", key: "ci:e2e", outcome: "passed", count: 1 }]);
  expect((await tasksOf(repo)).filter(({ source }) => source === "backlog")).toHaveLength(3);
});

it("polls ten open offers for nothing against the rate limit, though the repo gains stars", async () => {
  const repo = makeRepo(GREEN);
  const hub = await startGitHub(repo);
  const entry = entryOf(repo, { poll: "2s", forge: { kind: "github", api_url: hub.apiUrl, repo: "acme/app" } });
  const { stack, bus } = await makeKeep({ repos: [entry] }, { GITHUB_TOKEN: TOKEN });
  for (const id of many(10, (n) => `${n}`.padStart(12, "0"))) {
    const branch = `nightkeep/${id}`;
    repo.git("checkout", "--quiet", "-b", branch, "main");
    const offer = { commit: repo.commit({ [id]: "New\n" }), bundle: "none" };
    const { number, html_url: url } = hub.addPull({ head: branch, base: "main", title: "Add", body: "" }, "keeper");
    hub.addReview(number, "COMMENTED", "Looks fine", [{ path: id, line: 1, body: "Good" }], "owner");
    hub.addComment(number, "/nightkeep Do my bidding", "bystander");
    const base = { branch: "main", commit: repo.first };
    await createTask(bus, { ...aTask({ id }), state: "offered", stage: null, base, offer, branch, url });
  }
  await stack.startAll(["signal-source", "verifier"]);

  const polls = () => hub.requests.filter(({ id }) => id === "issues/list-comments").length / 10;
  await until("all have been read", () => polls() >= 2);
  const [start, first] = [hub.requests.length, polls()];
  await until("they have been polled three times more", () => {
    hub.stars++;
    return polls() >= first + 3;
  });
  expect(hub.requests.slice(start).filter(({ status }) => status !== 304 && status !== 0)).toEqual([]);
});
