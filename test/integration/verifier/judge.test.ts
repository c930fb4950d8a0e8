import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { Setback } from "#shared/base/problem.js";
import { runOne } from "#shared/judge/checks/checker.js";
import { makeJudge } from "../../support/judging.js";
import { json } from "../../support/patches/projects.js";

const broken = { "state.txt": "bad\n" };
const files = { "state.txt": "good\n" };
const test = "grep -qx good state.txt";
const gateOf = (judgement, name) => judgement.gates.find((gate) => gate.name === name);

describe("the judge", () => {
  it("runs the candidate of a plain task once when no judge file changed, and never takes its result from the store", async () => {
    const { owner, checker, commands, hear, stored } = await makeJudge(broken, { test });
    await runOne(checker, owner.first, "test");
    const judgement = await hear({ files, isFix: false });
    expect(judgement.gates.map(({ name, outcome }) => `${name} ${outcome}`)).toEqual([
      "change pass",
      "checks pass",
      "same_judge pass",
      "inventory skipped",
    ]);
    expect([judgement.outcome, commands.length, stored.size]).toEqual(["pass", 2, 1]);
  });

  it("runs nothing of a change to dependencies until it is approved, and then sets it up", async () => {
    const settings = { setup: "cp package.json installed", test: "grep -q left-pad installed" };
    const { commands, hear } = await makeJudge({ "package.json": json({}) }, settings);
    const row = { files: { "package.json": json({ dependencies: { "left-pad": "1" } }) } };
    expect(await hear(row)).toMatchObject({ outcome: "approval", causes: [{ label: "dependencies" }] });
    expect(commands).toEqual([]);
    expect(await hear({ ...row, dependenciesApproved: true })).toMatchObject({ outcome: "pass" });
  });

  it("fails approved dependencies that cannot be set up", async () => {
    const { hear } = await makeJudge(
      { ...broken, "requirements.txt": "" },
      { setup: "test ! -s requirements.txt", test },
    );
    const judgement = await hear({ files: { ...files, "requirements.txt": "nonesuch\n" }, dependenciesApproved: true });
    expect([judgement.outcome, gateOf(judgement, "checks").outcome]).toEqual(["fail", "fail"]);
  });

  it("gives no verdict while the base cannot be set up, or the network fails approved dependencies", async () => {
    const unprepared = await makeJudge(broken, { setup: "false", test });
    await expect(unprepared.hear({ files })).rejects.toBeInstanceOf(Setback);
    const setup = "test ! -s requirements.txt || { echo Connection reset by peer; false; }";
    const { hear } = await makeJudge({ ...broken, "requirements.txt": "" }, { setup, test });
    const row = { files: { ...files, "requirements.txt": "six\n" }, dependenciesApproved: true };
    await expect(hear(row)).rejects.toBeInstanceOf(Setback);
  });

  it.each([
    ["the planned check is not installed", { test: "no-such-tool" }, {}, /no-such-tool/],
    [
      "only a linter could vouch for it",
      { test: "no-such-tool", checks: { lint: { run: "true" } } },
      { isFix: false },
      /no-such-tool/,
    ],
    ["the plan names a test that nothing can run", { test }, { success: { tests: ["one"] } }, /test_one/],
  ])("blames no candidate when %s", async (_, settings, row, reason) => {
    const { hear } = await makeJudge(broken, settings);
    expect(await hear({ files, ...row })).toMatchObject({ outcome: "error", reason: expect.stringMatching(reason) });
  });

  it("fails a change that turns an unplanned check red, with that check's output", async () => {
    const { hear } = await makeJudge(broken, { test, rerun_time: "10m", checks: { size: { run: "! ls big.txt" } } });
    const judgement = await hear({ files: { ...files, "big.txt": "" } });
    expect(judgement.reason).toContain('"size" was green on the base and is now red');
    expect(gateOf(judgement, "checks").evidence).toMatch(/\nbig\.txt\n.*the check size failed 10 of 10 runs\.$/s);
  });

  it("reads JUnit reports that the check wrote, and none that came with the commit", async () => {
    const report = (body) => `<testsuite><testcase classname="A" name="b">${body}</testcase></testsuite>`;
    const base = { "result.in": report("<failure/>") };
    const { hear } = await makeJudge(base, { test: "cp result.in report.xml; ! grep -q failure result.in" });
    expect(gateOf(await hear({ files: { "result.in": report("") } }), "inventory").evidence).toContain(
      "Now passing: A > b",
    );
    const forged = await hear({ files: { "result.in": "", "forged.xml": report("") } });
    expect(gateOf(forged, "inventory").outcome).toBe("fail");
  });

  it("takes more judge files from the config", async () => {
    const { hear } = await makeJudge(
      { "rules/want": "good\n", ...broken },
      { test: "grep -qxf rules/want state.txt", judge: ["rules"] },
    );
    expect((await hear({ files: { "rules/want": "bad\n" } })).reason).toContain("same judge gate failed");
  });

  it("takes the target of a linked test for a test", async () => {
    const { owner, hear } = await makeJudge({ "lib/steps": `${test}\n`, ...broken }, { test: "cat *.test.sh | sh" });
    symlinkSync("lib/steps", join(owner.dir, "state.test.sh"));
    owner.first = owner.commit({});
    expect((await hear({ files: { "lib/steps": "true\n" } })).reason).toContain("same judge gate failed");
  });

  it("passes a test's name to test_one as one word", async () => {
    const name = `it's "$(false)" ; exit 1`;
    for (const slot of ["{name}", '"{name}"', "'{name}'"]) {
      const { hear } = await makeJudge({ names: "" }, { test_one: `grep -qxF -e ${slot} names` });
      const judgement = await hear({ files: { names: `${name}\n` }, success: { tests: [name] } });
      expect(judgement.outcome, judgement.reason).toBe("pass");
    }
  });
});
