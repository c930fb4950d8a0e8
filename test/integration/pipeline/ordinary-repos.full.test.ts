import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { bash, held, say, startModel, write } from "../../support/model.js";
import { fixes, projects } from "../../support/patches/projects.js";
import { makeRepo } from "../../support/repo.js";
import { scratch, writeFiles } from "../../support/scratch.js";
import { until } from "../../support/wait.js";
import { install } from "./installation.js";

const RED = projects.node.files;
const GREEN = { ...RED, ...fixes.node };
const FIX = write("src/calc.js", fixes.node["src/calc.js"]);

async function watch(repo, script, settings = {}) {
  const model = await startModel(script);
  const stack = await install({
    repos: [{ url: repo.url, test: "node --test", poll: "1s", ...settings }],
    providers: [model.provider()],
  });
  return { model, stack };
}

const taskIn = (stack, state) =>
  until(`a task is ${state}`, async () => (await stack.json("tasks")).find((task) => task.state === state));

function rewriteHistory(repo, files) {
  repo.git("checkout", "--quiet", "--orphan", `rewritten-${repo.git("rev-parse", "HEAD")}`);
  writeFiles(repo.dir, files);
  repo.git("add", "--all");
  repo.git("commit", "--quiet", "--message", "Start again");
  repo.git("push", "--quiet", "--force", "origin", "HEAD:main");
  return repo.git("rev-parse", "HEAD");
}

test("a repo with no commits is no trouble, and its first, on a branch that is not main, gets its fix", async () => {
  const repo = makeRepo(undefined, { branch: "utvikling/høst" });
  const { stack } = await watch(repo, [FIX]);
  expect(await stack.once(0)).toMatchObject({ failed: [], troubles: [] });

  const up = await stack.up();
  const early = await stack.cli(["run", "Write a readme", "--wait"]);
  expect([early.code, early.stdout]).toEqual([1, expect.stringMatching(/no commits yet.*Push one/s)]);
  const first = repo.commit(RED, "Start");
  const task = await taskIn(stack, "offered");
  expect(repo.remote("rev-parse", `${task.branch}^`)).toBe(first);

  repo.remote("update-ref", "refs/heads/utvikling/høst", task.commit);
  expect((await taskIn(stack, "merged")).id).toBe(task.id);
  expect(await up.kill("SIGINT")).toBe(0);
});

test("nested submodules are there for the checks and the agent, and the offer leaves them as they are", async () => {
  const parent = scratch();
  const link = (repo, url, path) =>
    repo.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", url, path);
  makeRepo({ "two.js": "module.exports = 2;\n" }, { name: "inner", branch: "trunk", parent });
  const library = makeRepo({ "index.js": 'module.exports = require("./inner/two.js");\n' }, { name: "lib", parent });
  link(library, "../inner.git", "inner");
  library.commit({});
  const source = (sign) =>
    `const two = require("../vendor/my lib");\nexports.add = (a, b) => a ${sign} b;\nexports.double = (a) => a * two;\n`;
  const repo = makeRepo({ ...RED, "src/calc.js": source("-") }, { branch: "master", parent });
  link(repo, "../lib.git", "vendor/my lib");
  repo.commit({});

  const { model, stack } = await watch(repo, [write("src/calc.js", source("+")), bash("node --test")]);
  const [task] = (await stack.once(0)).offered;
  expect(model.requests.at(-1).toolResults.at(-1)).toMatch(/pass 2/);
  expect(repo.remote("diff", "--name-only", "master", task.branch)).toBe("src/calc.js");
});

test("a head that is force-pushed to a red history with nothing in common gets its fix", async () => {
  const repo = makeRepo(GREEN);
  const { stack } = await watch(repo, [FIX]);
  expect((await stack.once(0)).offered).toEqual([]);
  const head = rewriteHistory(repo, RED);
  const { offered, troubles } = await stack.once(0);
  expect([offered.length, troubles]).toEqual([1, []]);
  expect(repo.remote("rev-parse", `${offered[0].branch}^`)).toBe(head);
});

test("a force-push while the agent works leaves an offer on the new head, without the commits that were dropped", async () => {
  const repo = makeRepo({ ...RED, "dropped.txt": "Pushed by mistake\n" });
  const reply = held(say("Fixed."));
  const { model, stack } = await watch(repo, [FIX, reply]);
  const up = await stack.up();
  await up.until("the agent has edited", () => model.requests.length === 2);
  const head = rewriteHistory(repo, { "dropped.txt": null });
  repo.remote("gc", "--quiet", "--prune=now");
  reply.release();

  const task = await taskIn(stack, "offered");
  expect(repo.remote("rev-parse", `${task.branch}^`)).toBe(head);
  expect(repo.remote("diff", "--name-only", "main", task.branch)).toBe("src/calc.js");
  expect(await up.kill("SIGINT")).toBe(0);
});

test("files with odd names are changed, added and deleted in an offer, byte for byte", async () => {
  const texts = ["with space", "blåbær", "e\u0301te\u0301", "new\nline", "-rf", `"quo'tes"`, "back\\slash", "*", ":x"];
  const names = [...texts.map((name) => Buffer.from(name)), Buffer.from("caf\xe9", "latin1")];
  const repo = makeRepo(undefined);
  writeFiles(repo.dir, RED);
  for (const name of names) {
    for (const ending of [".txt", ".old"]) {
      writeFileSync(Buffer.concat([Buffer.from(`${repo.dir}/`), name, Buffer.from(ending)]), "one\n");
    }
  }
  repo.commit({});
  const edits = 'for f in ./*.txt; do echo two >> "$f"; cp "$f" "$f.new"; done; rm ./*.old';
  // `node --test` itself fails on a name that is not UTF-8.
  const { stack } = await watch(repo, [FIX, bash(edits)], { test: "node test/calc.test.js" });
  const [task] = (await stack.once(0)).offered;

  const listing = execFileSync("git", ["-C", repo.url, "diff-tree", "-r", "-z", "--name-status", "main", task.branch]);
  const expected = names.flatMap((name) =>
    ["M\0%.txt", "D\0%.old", "A\0%.txt.new"].map((form) => form.replace("%", () => name.toString("latin1"))),
  );
  const changes = listing.toString("latin1").match(/[^\0]+\0[^\0]+/g);
  expect(changes.sort()).toEqual([...expected, "M\0src/calc.js"].sort());
  const diff = await stack.cli(["diff", task.id]);
  expect([diff.code, diff.stdout.match(/^diff --git /gm).length]).toEqual([0, changes.length]);
});

test("spaces, accents and ~/ work in each path, in a UTF-16 config and plan with CRLF", async () => {
  const stack = await install({}, { NIGHTKEEP_CONFIG: "", NIGHTKEEP_DATA: "~/mine data æ" });
  const repo = makeRepo(
    { ...RED, "på lager/é f.txt": "one\n" },
    { name: "blå app", parent: join(stack.home, "mine prosjekter") },
  );
  const model = await startModel(({ prompt }) => (prompt.includes("Rydd opp") ? [say("Ryddig.")] : [FIX]));
  const saved = (value) => Buffer.from(`\ufeff${stringify(value).replaceAll("\n", "\r\n")}`, "utf16le");
  const copy = `sh -c 'cat "${stack.home}/mine verktøy/note" >> "é f.txt"'`;
  writeFiles(stack.home, {
    "mine verktøy/note": "two\n",
    "opp sett/mine ferdigheter/rydd på/SKILL.md": "---\nautonomous: Yes\non: Deploy_Done\n---\nRydd opp.",
    "opp sett/nätt.toml": saved({
      skills: "mine ferdigheter",
      repos: [{ url: "~/mine prosjekter/blå app.git", test: "node --test", poll: "10 min" }],
      providers: [model.provider()],
      planner: { observer: false },
      sandbox: { mounts: "~/mine verktøy" },
    }),
    "min plan é.toml": saved({
      goal: "Add a line",
      repo: "BLÅ APP",
      agent: { scope: "på lager\\e\u0301 f.txt" },
      steps: [{ id: "copy", action: { type: "Shell", command: copy, workdir: ".\\på lager" } }],
    }),
  });
  const config = ["--config", "~/opp sett/nätt.toml"];
  const planned = await stack.json(...config, "run", "--plan", "~/min plan é.toml");
  await stack.json(...config, "signal", "DEPLOY_DONE", "--repo", "bla\u030a app");
  const { offered, failed } = await stack.once(0, { env: { NIGHTKEEP_CONFIG: config[1] } });

  expect([offered.length, failed]).toEqual([2, []]);
  expect(repo.remote("show", `nightkeep/${planned.id}:på lager/é f.txt`)).toBe("one\ntwo");
  expect(await stack.json("tasks")).toContainEqual(expect.objectContaining({ state: "done", summary: "Ryddig." }));
});

test("a default branch that is renamed while its fix is on offer gets no second fix, and its merge is seen", async () => {
  const repo = makeRepo(RED, { branch: "master" });
  const { stack } = await watch(repo, [FIX]);
  const [task] = (await stack.once(0)).offered;
  repo.remote("branch", "--move", "master", "trunk");
  expect(await stack.once(0)).toMatchObject({ offered: [{ id: task.id }], troubles: [] });
  repo.remote("update-ref", "refs/heads/trunk", task.commit);
  expect(await stack.once(0)).toMatchObject({ offered: [], merged: [{ id: task.id }] });
});
