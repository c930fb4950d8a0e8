import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { bash, say, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { install } from "../pipeline/installation.js";

const testOf = (name, call, result) =>
  `require("node:test")("${name}", () => require("node:assert").equal(require("../calc.js").${call}, ${result}));\n`;
const calc = (add, half) => `exports.add = (a, b) => a ${add} b;\nexports.half = (a) => a ${half} 2;\n`;

/** Two fixes with their tests, a commit whose test was green already, and one with no test. */
function makeHistory() {
  const repo = makeRepo({
    "package.json": '{"scripts":{"test":"node --test"}}',
    "calc.js": calc("-", "*"),
    "test/zero.test.js": testOf("zero", "add(0, 0)", 0),
  });
  repo.git("tag", "v1");
  const first = repo.commit(
    { "calc.js": calc("+", "*"), "test/add.test.js": testOf("adds", "add(2, 3)", 5) },
    "Mend FIRST",
  );
  repo.commit({ "more.js": "", "test/more.test.js": testOf("more", "add(1, 1)", 2) }, "Test more");
  const second = repo.commit(
    { "calc.js": calc("+", "/"), "test/half.test.js": testOf("halves", "half(8)", 4) },
    "Mend SECOND",
  );
  repo.commit({ "more.js": "// Later\n" }, "Say more");
  repo.git("tag", "v2");
  repo.git("push", "--quiet", "--tags");
  return { ...repo, fixes: [first, second] };
}

async function rehearse(stack, ...args) {
  const { code, stdout, stderr } = await stack.cli(["rehearse", "--rerun-time", "1s", "--json", ...args]);
  return { code, stderr, ...JSON.parse(stdout) };
}

it("passes the real fixes through the gates, with no config and no model, and leaves nothing", async () => {
  const repo = makeHistory();
  const stack = await install({}, { NIGHTKEEP_CONFIG: "" });
  for (const flags of [["--upstream"], ["--upstream", "--whole"]]) {
    const report = await rehearse(stack, repo.dir, ...flags);
    expect(report, report.stderr).toMatchObject({
      code: 0,
      tried: 3,
      most: { tokens: 0 },
      totals: { commits: 2, offered: 2 },
    });
    expect(report.commits.map(({ commit }) => commit)).toEqual(repo.fixes);
    expect(report.commits[1].gates.at(-1).evidence).toContain("each by name");
  }
  expect([repo.branches(), repo.git("status", "--short"), repo.git("branch", "--list", "nightkeep/*")]).toEqual([
    ["main"],
    "",
    "",
  ]);
  expect(readdirSync(join(stack.data, "rehearsals"))).toEqual([]);
});

it("tells what the agent mends and what that costs, and shows it nothing of the later history", async () => {
  const repo = makeHistory();
  const look = bash(
    "git tag; git log --all --topo-order --format=%s; git cat-file --batch-all-objects --batch | grep -ac 'a / 2\\|SECOND'",
  );
  const model = await startModel(({ prompt }) =>
    prompt.includes("halves") ? [look, say("STUCK: Half of what?")] : [bash("sed -i 's/ - / + /' calc.js")],
  );
  const provider = model.provider({ price: { input: 1, output: 10 } });
  const stack = await install({ repos: [{ url: repo.url, test: "node --test" }], providers: [provider] });
  const { code, stdout, stderr } = await stack.cli(["rehearse", "--rerun-time", "1s"]);
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/It can spend at most 1,680,000 tokens, \$2\.\d\d\.\n.*1\/2/);
  expect(stdout).toContain("Of 2 past bugs: 1 offered, 1 stopped with a question. It spent 480 tokens");
  expect(model.requests.at(-1).toolResults[0]).toMatch(/^v1\nAdd tests\nTest more\nMend FIRST\nStart\n0\n/);
  expect(model.requests.map(({ text }) => text).join()).not.toContain("Mend SECOND");
  expect(repo.branches()).toEqual(["main"]);
});

it("keeps to the day's limit", async () => {
  const repo = makeHistory();
  const model = await startModel([{ ...bash("sed -i 's/ - / + /' calc.js"), usage: { input: 50_000, output: 100 } }]);
  const settings = { repos: [{ url: repo.url, test: "node --test" }], providers: [model.provider()] };
  const report = await rehearse(await install({ ...settings, limits: { daily_tokens: 450_000 } }), "app");
  expect(report).toMatchObject({
    code: 1,
    most: { tokens: 450_000 },
    commits: [{ outcome: "offered" }, { outcome: "not_tried" }],
  });
  expect(model.requests).toHaveLength(2);
});

it("says why it cannot", async () => {
  const stack = await install({});
  const untested = makeRepo({ "package.json": '{"scripts":{"test":"node --test"}}' });
  for (const [args, cause] of [
    [[untested.dir], "No provider is configured"],
    [[untested.dir, "--upstream"], "No past commit changes both code and tests"],
    [[makeRepo({ "a.txt": "" }).dir, "--upstream"], "No checks were found"],
    [["./nowhere", "--upstream"], "is not a git repository"],
    [[untested.dir, "--whole"], "Give --upstream"],
  ])
    expect(await rehearse(stack, ...args)).toMatchObject({ code: 2, error: expect.stringContaining(cause) });
});
