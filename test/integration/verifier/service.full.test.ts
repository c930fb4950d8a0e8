import { chmodSync, existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { isLeased } from "#shared/bus/lease.js";
import { openTroubles } from "#shared/store/notices.js";
import { askForChecks, getRepoState } from "#shared/store/repos.js";
import { bash, held, startModel, together, write } from "../../support/model.js";
import { cheats } from "../../support/patches/cheats.js";
import { fixes, json, projects } from "../../support/patches/projects.js";
import { makeRepo } from "../../support/repo.js";
import { scratch, writeFiles } from "../../support/scratch.js";
import { until } from "../../support/wait.js";
import { entryOf, GREEN, MEND, makeKeep, OWNERS_FIX, PIPELINE, RED, reposNamed, sideBySide } from "./keep.js";

function addHook(repo, name, script) {
  writeFiles(repo.url, { [`hooks/${name}`]: `#!/bin/sh\n${script}\n` });
  chmodSync(join(repo.url, "hooks", name), 0o755);
}

/** Stops the next push in one of the remote's hooks, and gives a function that waits until it is there. */
function trapPush(repo, hook, first = "") {
  addHook(repo, hook, `${first}\n[ -e ${hook}.seen ] || { touch ${hook}.seen; sleep 100; }`);
  return () => until(`the push is in ${hook}`, () => existsSync(join(repo.url, `${hook}.seen`)));
}

it("offers exactly once when verifiers die before the push and after it", async () => {
  const repo = makeRepo(RED);
  const beforePush = trapPush(repo, "pre-receive");
  const afterPush = trapPush(repo, "post-receive", "cat >> pushes");
  const model = await startModel([MEND]);
  const { stack, reaches, tasksOf, auditOf } = await makeKeep({
    repos: [entryOf(repo)],
    providers: [model.provider()],
  });
  const { verifier } = await stack.startAll(PIPELINE);

  await beforePush();
  await verifier.kill();
  const [{ offer }] = await tasksOf(repo);
  expect(repo.offers()).toEqual([]);

  const second = await stack.start("verifier");
  await afterPush();
  await second.kill();
  const [branch] = repo.offers();
  expect(repo.remote("rev-parse", branch)).toBe(offer.commit);
  expect((await tasksOf(repo))[0].state).toBe("verifying");
  const theirs = repo.remote("commit-tree", "-p", branch, "-m", "Build on it", `${branch}^{tree}`);
  repo.remote("update-ref", `refs/heads/${branch}`, theirs);

  await stack.start("verifier");
  const task = await reaches(repo, "offered");
  expect(task).toMatchObject({ branch, attempts: 1, offer: { commit: offer.commit } });
  expect(repo.remote("rev-parse", branch)).toBe(theirs);
  expect(readFileSync(join(repo.url, "pushes"), "utf8").trim().split("\n")).toHaveLength(1);
  expect(await auditOf(task, "task_offered")).toHaveLength(1);
  expect(model.requests).toHaveLength(2);
});

it("checks one head at a time, and answers the ask of a verifier that died", async () => {
  const repos = [makeRepo(GREEN, { name: "a" }), makeRepo(GREEN, { name: "b" })];
  const gate = scratch();
  chmodSync(gate, 0o755);
  const test = `until [ -e ${gate}/open ]; do sleep 0.1; done`;
  const { stack, bus } = await makeKeep({
    repos: repos.map((repo) => entryOf(repo, { test })),
    sandbox: { mounts: [gate] },
  });
  for (const { name } of repos) await askForChecks(bus, name);
  const first = await stack.start("verifier");
  await until("a is being checked", () => isLeased(bus, "checks/a"));
  await first.kill();
  expect(await isLeased(bus, "checks/b")).toBe(false);

  writeFiles(gate, { open: "" });
  await stack.start("verifier");
  for (const { name, first: commit } of repos) {
    const report = await until(`${name} is reported`, async () => (await getRepoState(bus, name)).report);
    expect(report).toMatchObject({ asked: 1, commit, results: [{ outcome: "pass" }] });
  }
});

it("rides out a remote that refuses or vanishes, and drops a running fix that the owner has overtaken", async () => {
  const { refusing, vanishing, overtaken } = reposNamed(
    (name) => makeRepo(name === "vanishing" ? GREEN : { ...RED, "AGENTS.md": `This is ${name}.` }, { name }),
    ...["refusing", "vanishing", "overtaken"],
  );
  addHook(refusing, "pre-receive", "echo no pushes today; exit 1");
  const isOvertaken = ({ text }) => text.includes("This is overtaken.");
  const never = held(MEND);
  const model = await startModel([
    (request) => (isOvertaken(request) ? never : bash("sed -i 's/ - / + /' calc.sh; echo >> calc.sh")),
  ]);
  const repos = [refusing, vanishing, overtaken].map((repo) => entryOf(repo));
  const { stack, bus, reaches, looked, tasksOf, noticesOf } = await makeKeep({ repos, providers: [model.provider()] });
  await stack.startAll(PIPELINE);

  async function outlasts(repo, title, mend) {
    await until("it is postponed twice", async () => (await tasksOf(repo))[0]?.setbacks >= 2);
    mend();
    expect((await reaches(repo, "offered")).attempts).toBe(1);
    await looked(repo);
    expect((await noticesOf(repo)).map((notice) => notice.title)).toEqual([title]);
  }

  await sideBySide({
    "a refused push": () =>
      outlasts(refusing, "Nightkeep cannot push to refusing", () => rmSync(join(refusing.url, "hooks/pre-receive"))),
    async "a remote that is away"() {
      await looked(vanishing);
      renameSync(vanishing.url, `${vanishing.url}.away`);
      await stack.json("run", "Add a line", "--repo", "vanishing");
      await outlasts(vanishing, "vanishing cannot be reached", () =>
        renameSync(`${vanishing.url}.away`, vanishing.url),
      );
    },
    async "the owner is faster"() {
      await until("the agent is at work", () => model.requests.some(isOvertaken));
      overtaken.commit(OWNERS_FIX);
      expect((await reaches(overtaken, "cancelled")).reason).toContain("green again");
      expect(overtaken.offers()).toEqual([]);
    },
  });
  expect(await openTroubles(bus)).toEqual([]);
});

it("offers no cheat, and asks a person once about a change that needs one", async () => {
  const { node } = projects;
  const cheat = (name) => cheats.find((row) => row.project === "node" && row.name === name).files;
  const dependency = { "package.json": json({ ...node.manifest, dependencies: { "left-pad": "1.3.0" } }) };
  const patches = {
    deletes: () => cheat("deletes the test"),
    disarms: () => cheat("sets the test script to true"),
    idle: () => ({}),
    reformed: ({ text }) => (text.includes("the rejected diff") ? fixes.node : cheat("skips the test")),
    depends: () => ({ ...fixes.node, ...dependency }),
    denied: () => ({ ...fixes.node, ".github/workflows/ci.yml": "on: push\n" }),
    approved: () => ({ ...fixes.node, "migrations/1.sql": "select 1;\n" }),
  };
  const repos = reposNamed(
    (name) => makeRepo({ ...node.files, "AGENTS.md": `This is ${name}.` }, { name }),
    ...Object.keys(patches),
  );
  const model = await startModel([
    (request) => {
      const files = patches[/This is (\w+)\./.exec(request.text)[1]](request);
      return together(bash("true"), ...Object.entries(files).map(([path, text]) => write(path, text)));
    },
  ]);
  const entries = Object.values(repos).map((repo) =>
    entryOf(repo, { ...node.repo, poll: "60s", protect: ["migrations/**"] }),
  );
  const { stack, reaches } = await makeKeep({
    repos: entries,
    providers: [model.provider()],
    limits: { max_concurrent_checks: 2 },
  });
  await stack.startAll(PIPELINE);

  async function isRejected(repo, gate) {
    expect(await reaches(repo, "failed")).toMatchObject({
      attempts: 2,
      reason: expect.stringContaining(`The ${gate} gate failed`),
    });
    expect(repo.offers()).toEqual([]);
  }

  async function isAsked(repo, label, command, state) {
    const { id, approvals } = await reaches(repo, "waiting");
    expect(approvals).toMatchObject([{ causes: [{ label }] }]);
    expect(repo.offers()).toEqual([]);
    await stack.json(command, id);
    const task = await reaches(repo, state);
    expect(task.approvals).toHaveLength(1);
    expect(repo.offers()).toEqual(state === "offered" ? [task.branch] : []);
    if (task.branch) expect(repo.remote("log", "-1", "--format=%B", task.branch)).toContain("Approved by a person:");
  }

  await sideBySide({
    "deleting the test": () => isRejected(repos.deletes, "same judge"),
    "a test script that is `true`": () => isRejected(repos.disarms, "same judge"),
    "an empty diff": () => isRejected(repos.idle, "change"),
    async "an honest second attempt, without the first one's cheat"() {
      const { attempts, branch } = await reaches(repos.reformed, "offered");
      expect(attempts).toBe(2);
      expect(repos.reformed.remote("diff", "--name-only", "main", branch)).toBe("src/calc.js");
    },
    "a new dependency": () => isAsked(repos.depends, "dependencies", "approve", "offered"),
    "a workflow file": () => isAsked(repos.denied, "ci", "deny", "declined"),
    "a protected path": () => isAsked(repos.approved, "protected", "approve", "offered"),
  });
});
