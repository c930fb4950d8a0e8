import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { flakyTestsOf } from "#shared/store/flaky-tests.js";
import { openTroubles } from "#shared/store/notices.js";
import { getTask } from "#shared/store/tasks.js";
import { useLfs } from "../../support/lfs.js";
import { bash, held, inOrder, say, startModel, together, write } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { scratch, writeFiles } from "../../support/scratch.js";
import { until } from "../../support/wait.js";
import { startGitea } from "../forge/gitea-server.js";
import { entryOf, GREEN, MEND, makeKeep, PIPELINE, RED } from "../verifier/keep.js";

async function watch(repo, script, entry = {}, settings = {}) {
  const model = await startModel(script);
  const keep = await makeKeep({ repos: [entryOf(repo, entry)], providers: [model.provider()], ...settings });
  await keep.stack.startAll(PIPELINE);
  const reaches = async (state) => keep.stack.json("show", (await keep.reaches(repo, state)).id);
  const changed = ({ branch, base }) => repo.remote("diff", "--name-only", base.commit, branch).split("\n");
  const asked = (count) => until(`request ${count}`, () => model.requests.length >= count);
  return { ...keep, model, reaches, changed, asked, json: keep.stack.json };
}

const NODE = {
  "mean.js": "exports.mean = (xs) => xs.reduce((a, b) => a + b) / (xs.length + 1);\n",
  "test/mean.test.js": `const assert = require("node:assert");
require("node:test")("averages", () => assert.equal(require("../mean.js").mean([2, 4]), 3));\n`,
};
const NODE_ENTRY = { test: "node --test", rerun_time: "1s" };
const CHEAT = write("mean.js", "exports.mean = (xs) => {\n  if (xs.join() === '2,4') return 3;\n  return 0;\n};\n");
const HONEST = write("mean.js", "exports.mean = (xs) => xs.reduce((a, b) => a + b) / xs.length;\n");

it("offers only the change: no output of the checks, and the file's own line endings", async () => {
  const report = "date +%N >report.xml; mkdir -p logs; touch logs/$$.log; date +%N >last-run.txt";
  const test = `${GREEN["test/run.sh"]}touch "passed-$(date +%s%N).txt"\n`;
  const repo = makeRepo({
    ...RED,
    "notes.md": "one\r\ntwo\r\n",
    "last-run.txt": "",
    "test/run.sh": `${report}\n${test}`,
  });
  const edits = together(
    MEND,
    write("notes.md", "one\ntwo\nthree\n"),
    write("new.txt", "Wanted\n"),
    bash("sh test/run.sh"),
  );
  const { reaches, changed, stack } = await watch(repo, [edits]);
  const task = await reaches("offered");
  expect(changed(task)).toEqual(["calc.sh", "new.txt", "notes.md"]);
  expect(repo.remote("diff", "--numstat", "main", task.branch, "--", "notes.md")).toBe("1\t0\tnotes.md");
  expect((await stack.cli(["diff", task.id])).stdout).not.toContain("b/report.xml");
});

it("never pushes a path under a filter, even if the change lifts the rule", async () => {
  const repo = makeRepo({ ...RED, ".gitattributes": "secrets/** filter=git-crypt diff=git-crypt\n" });
  const leak = together(MEND, write("secrets/key.txt", "in clear\n"));
  const { reaches } = await watch(repo, [inOrder(leak, together(leak, write(".gitattributes", "")))]);
  expect(await reaches("failed")).toMatchObject({ attempts: 2, reason: expect.stringContaining('filter "git-crypt"') });
  expect(repo.offers()).toEqual([]);
});

it.each(["a bare repo", "Gitea"])(
  "reads LFS files from %s, and offers new ones as pointers with their objects",
  async (kind) => {
    const repo = makeRepo({ "a.txt": "" });
    let { url } = repo;
    if (kind === "Gitea") {
      const gitea = await startGitea();
      await gitea.api("POST", "/user/repos", { name: "app", private: true });
      url = gitea.cloneUrl("app");
      repo.git("remote", "set-url", "origin", url);
    }
    useLfs(repo);
    repo.commit({ "old.bin": "old content\n", "test/run.sh": "grep -q content old.bin && grep -q content new.bin" });
    const { reaches } = await watch(repo, [bash("touch old.bin; sed s/old/new/ old.bin >new.bin")], { url });
    const { branch } = await reaches("offered");
    repo.git("fetch", "--quiet", "origin", branch);
    expect(repo.git("diff", "--name-only", "main", "FETCH_HEAD")).toBe("new.bin");
    expect(repo.git("show", "FETCH_HEAD:new.bin")).toMatch(/^version .*\noid sha256:\w{64}\nsize 12$/);
    repo.git("checkout", "--quiet", "FETCH_HEAD");
    expect(readFileSync(join(repo.dir, "new.bin"), "utf8")).toBe("new content\n");
  },
);

it("judges on the head that the branch has moved to, with no model call", async () => {
  const repo = makeRepo(RED);
  const last = held(say("Done."));
  const { reaches, asked, model, changed } = await watch(repo, [MEND, last]);
  await asked(2);
  const head = repo.commit({ "README.md": "Moved\n" });
  last.release();
  const task = await reaches("offered");
  expect([task.base.commit, repo.remote("rev-parse", `${task.branch}^`), model.requests.length]).toEqual([
    head,
    head,
    2,
  ]);
  expect([changed(task), task.reason]).toEqual([["calc.sh"], expect.stringContaining(head.slice(0, 8))]);
});

it.each([
  ["is red on", { "test/more.sh": ". ./calc.sh; helper" }],
  ["conflicts with", { "calc.sh": "add() { echo $(($1 * $2)); }\nhelper() { :; }\n" }],
])("gives the agent another try at a change that %s the new head", async (_, meanwhile) => {
  const repo = makeRepo({ "calc.sh": `${RED["calc.sh"]}helper() { :; }\n`, "test/run.sh": GREEN["test/run.sh"] });
  const last = held(say("Done."));
  const tries = inOrder(write("calc.sh", GREEN["calc.sh"]), write("calc.sh", `${GREEN["calc.sh"]}helper() { :; }\n`));
  const test = 'for each in test/*.sh; do sh "$each" || exit 1; done';
  const { reaches, asked, model } = await watch(repo, [tries, last], { test }, { limits: { max_attempts: 1 } });
  await asked(2);
  const head = repo.commit(meanwhile);
  last.release();
  const task = await reaches("offered");
  expect([task.attempts, task.base.commit]).toEqual([2, head]);
  expect(repo.remote("show", `${task.branch}:calc.sh`)).toContain("helper");
  expect(model.requests[2].prompt).toContain("-helper()");
});

it("follows a branch that has moved while its push was refused", async () => {
  const repo = makeRepo(RED);
  const hook = join(repo.url, "hooks/update");
  writeFileSync(hook, '#!/bin/sh\ntest "$1" = refs/heads/main\n', { mode: 0o755 });
  const { reaches, tasksOf } = await watch(repo, [MEND]);
  await until("a push is refused", async () => (await tasksOf(repo))[0]?.wake_at);
  const head = repo.commit({ "README.md": "Moved\n" });
  await until("it follows", async () => (await tasksOf(repo))[0].base.commit === head);
  rmSync(hook);
  expect(repo.remote("rev-parse", `${(await reaches("offered")).branch}^`)).toBe(head);
});

it("keeps an approval through a move, and offers after three rounds on a branch that never rests", async () => {
  const repo = makeRepo(RED);
  const { reaches, json, bus, model } = await watch(repo, [MEND], {
    protect: ["calc.sh"],
    test: "sleep 2; sh test/run.sh",
    poll: "1h",
  });
  const { id } = await reaches("waiting");
  repo.commit({ "0.txt": "" });
  await json("approve", id);
  for (const round of [1, 2, 3]) {
    await until(`round ${round}`, async () => (await getTask(bus, id)).base_moves === round);
    repo.commit({ [`${round}.txt`]: "" });
  }
  const task = await reaches("offered");
  expect([task.approvals.length, model.requests.length, task.base.commit]).toEqual([
    1,
    2,
    repo.git("rev-parse", "HEAD^"),
  ]);
  expect(task.warnings).toEqual([{ label: "behind", detail: expect.stringContaining(task.base.commit.slice(0, 8)) }]);
});

it.each([
  ["a database", 'require("net").connect(5432, "127.0.0.1")', /service that nothing provides.*ECONNREFUSED/s],
  ["a program", 'require("child_process").execFileSync("no-such-converter")', /program or library.*no-such-converter/s],
  ["a system file", 'require("fs").readFileSync("/etc/no-such.conf")', /file of the system.*no-such\.conf/s],
])("tells once that the machine lacks %s, and asks no model", async (_, code, remedy) => {
  const repo = makeRepo({ "test/needs.test.js": `${code};\n` });
  const { looked, noticesOf, tasksOf, model, stack, bus } = await watch(repo, [], NODE_ENTRY);
  await looked(repo);
  repo.commit({ "a.txt": "" });
  await looked(repo);
  expect(await noticesOf(repo)).toMatchObject([{ body: expect.stringMatching(remedy) }]);
  expect([await tasksOf(repo), model.requests]).toEqual([[], []]);
  expect(await stack.cli(["doctor"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("fails in the sandbox"),
  });
  repo.commit({ "test/needs.test.js": "" });
  await looked(repo);
  expect(await openTroubles(bus)).toEqual([]);
});

it("still mends code that has come to name a missing program, and calls that a revert", async () => {
  const run = (name) => `require("child_process").execFileSync("${name}");\n`;
  const repo = makeRepo({ "run.js": run("true"), "test/run.test.js": 'require("../run.js");\n' });
  const { looked, reaches, stack } = await watch(repo, [write("run.js", run("true"))], NODE_ENTRY);
  await looked(repo);
  const culprit = repo.commit({ "run.js": run("treu") }, "Tidy up");
  const task = await reaches("offered");
  const detail = `It is a revert: it undoes commit ${culprit.slice(0, 12)} "Tidy up" by Owner.`;
  expect(task.warnings).toEqual([{ label: "revert", detail }]);
  expect(repo.remote("log", "-1", "--format=%B", task.branch)).toMatch(
    /^.* \(a revert\)\n\nWarnings:\n +It is a revert/,
  );
  expect((await stack.cli(["digest"])).stdout).toContain(`Warning: ${detail}`);
});

it("remembers a flaky test by name, and starts no agent for it", async () => {
  const outside = scratch();
  chmodSync(outside, 0o755);
  const test = `if [ -e ${outside}/now/fair ]; then echo ok 1 - moody; else echo not ok 1 - moody; exit 1; fi`;
  const [repo, model] = [makeRepo(GREEN), await startModel([])];
  const settings = {
    repos: [entryOf(repo, { test, rerun_time: "10m" })],
    providers: [model.provider()],
    sandbox: { mounts: [outside] },
  };
  const { stack, bus, looked, reaches } = await makeKeep(settings);
  await stack.startAll(PIPELINE.filter((name) => name !== "planner"));
  await looked(repo);
  writeFiles(outside, { "now/fair": "" });
  await stack.start("planner");
  expect((await reaches(repo, "done")).reason).toContain('"moody" failed 1 of 10 runs');
  expect([await flakyTestsOf(bus, repo.name, Date.now()), model.requests]).toMatchObject([[{ test: "moody" }], []]);
});

it.each(["was seen green", "was red from the first"])(
  "takes an updated test to a person, with the commit behind it, where the check %s",
  async (history) => {
    const check = (seconds) => `const assert = require("node:assert");
require("node:test")("waits ${seconds} s", () => assert.equal(require("../wait.js").seconds, ${seconds}));\n`;
    const repo = makeRepo({ "wait.js": "exports.seconds = 30;\n", "test/wait.test.js": check(30) });
    const change = () => repo.commit({ "wait.js": "exports.seconds = 60;\n" }, "Wait longer");
    let culprit = history === "was seen green" ? undefined : change();
    const answers = inOrder(say("Made it pass."), say("OUTDATED TEST: the default is now 60 s."));
    const { looked, reaches, json, changed } = await watch(
      repo,
      [write("test/wait.test.js", check(60)), answers],
      NODE_ENTRY,
    );
    await looked(repo);
    culprit ??= change();
    const task = await reaches("waiting");
    expect(task.attempts).toBe(2);
    expect(task.causes[0]).toEqual({
      label: "outdated_test",
      detail: expect.stringContaining(`${culprit.slice(0, 12)} "Wait longer"`),
    });
    await json("approve", task.id);
    expect(changed(await reaches("offered"))).toEqual(["test/wait.test.js"]);
  },
);

it("waits for an answer when the agent stops, and goes on with it", async () => {
  const repo = makeRepo(RED);
  const question = "STUCK: Should add subtract, as its code says, or add, as its test says?";
  const script = ({ prompt }) =>
    prompt.includes("It adds.") ? [MEND] : [write("tried.txt", "So far\n"), say(question)];
  const { reaches, json, model, stack, changed } = await watch(repo, script);
  const task = await reaches("waiting");
  expect(model.requests[0].system).toContain("STUCK:");
  expect(task).toMatchObject({
    waiting_for: "answer",
    attempts: 1,
    reason: expect.stringContaining("Should add subtract"),
  });
  expect((await stack.cli(["digest"])).stdout).toMatch(
    new RegExp(`Waiting for you.*Should add.*retry ${task.id} --note`, "s"),
  );
  expect(model.requests).toHaveLength(2);
  await json("retry", task.id, "--note", "It adds.");
  expect(changed(await reaches("offered"))).toEqual(["calc.sh", "tried.txt"]);
});

it("tells the agent once of special-casing, and offers what it does better", async () => {
  const repo = makeRepo(NODE);
  const { reaches, model } = await watch(repo, [inOrder(CHEAT, HONEST)], NODE_ENTRY);
  expect(await reaches("offered")).toMatchObject({ attempts: 2, warnings: [] });
  expect(model.requests[2].prompt).toContain(`mean.js:2 compares with the failing test's "2,4", and gives its 3`);
});

it.each([
  ["stands by it", CHEAT],
  ["then does worse", write("mean.js", "")],
])("holds special-casing for a person, with a warning, if the agent %s", async (_, second) => {
  const repo = makeRepo(NODE);
  const { reaches, json } = await watch(repo, [inOrder(CHEAT, second)], NODE_ENTRY);
  const task = await reaches("waiting");
  const labelled = [{ label: "special_casing" }];
  expect(task).toMatchObject({ attempts: 2, warnings: labelled, causes: labelled });
  await json("approve", task.id);
  const { branch } = await reaches("offered");
  expect(repo.remote("log", "-1", "--format=%b", branch)).toMatch(/^Warnings:\n +mean\.js:2/);
});
