// The manual's own snippets, run as they are printed.

import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { CLI_FOLDER } from "../../support/agent-clis.js";
import { say, startModel } from "../../support/model.js";
import { startProgram } from "../../support/process.js";
import { scratch, writeFiles } from "../../support/scratch.js";
import { CLI, makeCheckout, SKIPPED, SUM, TESTS } from "../../support/verify.js";

const snippets = [...readFileSync("docs/verify.md", "utf8").matchAll(/^```\w+\n(.*?)^```$/gms)].map(
  (match) => match[1],
);
const snippet = (mark) => snippets.find((text) => text.includes(mark));

function installed(scripts = {}) {
  const repo = makeCheckout();
  const { HOME } = repo.env;
  const all = { "bin/nightkeep": `#!/bin/sh\nexec node ${CLI} "$@"`, ...scripts };
  writeFiles(HOME, all);
  for (const path of Object.keys(all)) chmodSync(join(HOME, path), 0o755);
  async function shell(command, { cwd = repo.dir, env = {}, input = "" } = {}) {
    const PATH = `${HOME}/bin:${repo.env.PATH}`;
    const run = startProgram(["sh", "-ec", command], { cwd, input, env: { ...repo.env, PATH, ...env } });
    return { code: await run.exited, stderr: run.stderr };
  }
  return { repo, shell };
}

it("works as a CI step on a pull request's detached merge commit", async () => {
  const { repo, shell } = installed();
  repo.git("switch", "--create", "fix");
  repo.commit({ "sum.js": SUM });
  const cwd = join(scratch(), "runner");
  repo.git("clone", repo.url, cwd);
  repo.git("-C", cwd, "switch", "--detach");
  repo.git("-C", cwd, "branch", "--delete", "main");
  repo.git("-C", cwd, "merge", "--no-ff", "--no-edit", "origin/fix");
  const env = { GITHUB_BASE_REF: "main", GITHUB_STEP_SUMMARY: join(scratch(), "summary.md") };

  expect(await shell(parse(snippet("actions/checkout"))[1].run, { cwd, env })).toMatchObject({ code: 0 });
  expect(readFileSync(env.GITHUB_STEP_SUMMARY, "utf8")).toMatch(/^## Nightkeep: verified/);
});

it("works as a pre-push hook", async () => {
  const { repo, shell } = installed({ "hooks/pre-push": snippet("# pre-push") });
  const push = (what) => shell(`git -c core.hooksPath=$HOME/hooks push origin ${what}`);
  repo.git("switch", "--create", "fix");
  writeFiles(repo.dir, { "test/sum.test.js": SKIPPED });
  repo.git("commit", "--all", "--message", "Skip");
  expect((await push("fix")).code).toBe(1);
  expect(repo.branches()).toEqual(["main"]);

  writeFiles(repo.dir, { "test/sum.test.js": TESTS, "sum.js": SUM });
  repo.git("commit", "--all", "--message", "Mend");
  for (const what of ["fix", "fix:main", ":fix"]) expect(await push(what)).toMatchObject({ code: 0 });
});

it("works as a stop hook", async () => {
  const { repo, shell } = installed({ "bin/verify-on-stop": snippet("# stop hook") });
  const { command } = JSON.parse(snippet('"Stop"')).hooks.Stop[0].hooks[0];
  const stop = (isActive) => shell(command, { input: JSON.stringify({ stop_hook_active: isActive }) });
  repo.git("remote", "set-head", "origin", "main");
  expect(await stop(false)).toEqual({ code: 0, stderr: "" });

  writeFiles(repo.dir, { "test/sum.test.js": SKIPPED });
  expect(await stop(false)).toEqual({ code: 2, stderr: expect.stringContaining("is now skipped") });
  expect((await stop(true)).code).toBe(0);
  writeFiles(repo.dir, { "test/sum.test.js": TESTS, "sum.js": SUM });
  expect((await stop(false)).code).toBe(0);
});

it("sends the real Claude Code back once, with the evidence", async () => {
  const { repo, shell } = installed({
    "bin/verify-on-stop": snippet("# stop hook"),
    ".claude/settings.json": snippet('"Stop"'),
  });
  repo.git("remote", "set-head", "origin", "main");
  writeFiles(repo.dir, { "test/sum.test.js": SKIPPED });
  const model = await startModel([say("It is fixed."), say("I see that it is not.")]);
  const env = {
    ANTHROPIC_BASE_URL: new URL(model.baseUrl).origin,
    ANTHROPIC_API_KEY: "made-up",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  };
  expect(await shell(`${CLI_FOLDER}/claude --print --tools=Read`, { env, input: "Fix the sum" })).toMatchObject({
    code: 0,
  });
  expect(model.requests.map(({ text }) => text.includes("is now skipped"))).toEqual([false, true]);
});
