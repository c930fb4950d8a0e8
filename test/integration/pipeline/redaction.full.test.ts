import { expect, test } from "vitest";
import { call, say, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { GREEN, MEND, RED } from "../verifier/keep.js";
import { install } from "./installation.js";

const REAL_KEY = "sk-made-up-0123456789abcdef";

/** One provider for each value, so that every value is a secret. */
function withKeys(model, values) {
  const variables = values.map((_, index) => `KEY_${index}`);
  const providers = variables.map((api_key_env) => model.provider({ name: api_key_env, api_key_env }));
  return { providers, env: Object.fromEntries(variables.map((variable, index) => [variable, values[index]])) };
}

test.each([
  ["a part of the repo's name", ["ollama"]],
  [
    "the names of its check and branch, and Nightkeep's own words",
    ["verify", "release", "failed", "checked", "passed", "judged", "checks", "output"],
  ],
])("a red check is mended though keys equal %s, and no key shows in free text", async (_name, values) => {
  const leak = `leak ${[...values, REAL_KEY].join(" leak ")}`;
  const red = { ...RED, "test/run.sh": `echo ${leak}\n${RED["test/run.sh"]}` };
  const repo = makeRepo(red, { name: "ollama-tools", branch: "release" });
  const model = await startModel([MEND, say(`Mended. ${leak}`)]);
  const { providers, env } = withKeys(model, [...values, REAL_KEY]);
  const stack = await install({ repos: [{ url: repo.url, checks: { verify: "sh test/run.sh" } }], providers }, env);

  const digest = await stack.once(0);
  expect(digest).toMatchObject({ offered: [{ repo: "ollama-tools", attempts: 1 }], failed: [], troubles: [] });
  const [{ id, branch }] = digest.offered;
  const [shown, signals, status, ...more] = await Promise.all(
    [["show", id], ["signals"], ["status"], ["audit"]].map((args) => stack.json(...args)),
  );
  expect(shown).toMatchObject({
    check: "verify",
    base: { branch: "release" },
    summary: expect.stringContaining("leak [redacted]"),
  });
  expect(signals).toMatchObject([{ kind: "check_failed", repo: "ollama-tools", key: "verify", outcome: "passed" }]);
  expect(status.repos).toMatchObject([{ head: { branch: "release" }, checks: [{ name: "verify", outcome: "fail" }] }]);
  const logs = (await stack.cli(["logs", id])).stdout;
  const everything = JSON.stringify([
    shown,
    signals,
    status,
    more,
    logs,
    repo.remote("log", "-1", branch),
    model.requests[0].prompt,
  ]);
  for (const value of [...values, REAL_KEY]) expect(everything).not.toContain(`leak ${value}`);
});

test("the Observer is told the names of the repo and its checks, and can use them, though a key equals them", async () => {
  const repo = makeRepo(GREEN, { name: "ollama-tools" });
  const model = await startModel([call("create_task", { goal: "Tidy up", tests: ["ollama"], scope: ["ollama/**"] })]);
  const { providers, env } = withKeys(model, ["ollama"]);
  const repos = [{ url: repo.url, checks: { ollama: "true" } }];
  const stack = await install({ repos, providers, planner: { observer: true } }, env);
  const { stdout } = await stack.cli(["scan", "--dry-run", "--json"]);
  expect(model.requests.map(({ prompt }) => prompt)).toEqual([
    expect.stringContaining("Repo: ollama-tools\nChecks: ollama\n"),
  ]);
  expect(stdout).toContain("Tidy up");
});
