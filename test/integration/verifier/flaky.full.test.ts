import { chmodSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { runOne } from "#shared/judge/checks/checker.js";
import { countFailures } from "#shared/judge/checks/reruns.js";
import { makeJudge } from "../../support/judging.js";
import { scratch, writeFiles } from "../../support/scratch.js";

/**
 * A repo with the tests "adds", which goes by state.txt, and "moody". `fails(run)` says from outside whether that one
 * fails in a run, of which it is told the number on its commit, and whether that commit is the base.
 */
async function makeMoody(state, fails, settings = {}) {
  const outside = scratch();
  chmodSync(outside, 0o755);
  const point = (number, name, test) =>
    `if ${test}; then echo ok ${number} - ${name}; else echo not ok ${number} - ${name}; red=1; fi`;
  const script = [
    point(1, "adds", "grep -q good state.txt"),
    point(2, "moody", `grep -q fine ${outside}/now/mood`),
    'echo 1..2; [ -z "$red" ]',
  ];
  const made = await makeJudge(
    { "state.txt": state, "test/run.sh": script.join("\n") },
    { test: "sh test/run.sh", rerun_time: "10m", ...settings },
  );
  const runs = new Map();
  made.options.sandbox.mounts.push(outside);
  made.options.onStart = (commit) => {
    runs.set(commit, (runs.get(commit) ?? 0) + 1);
    const isBad = fails({ number: runs.get(commit), isBase: commit === made.owner.first });
    writeFiles(outside, { "now/mood": isBad ? "bad" : "fine" });
  };
  return made;
}

const COMMENT = { files: { "notes.txt": "A comment\n" } };
const FIX = { files: { "state.txt": "good\n" } };
const evidenceOf = ({ gates }) => gates.map(({ evidence }) => evidence).join("\n");
const threeInFive = ({ number, isBase }) =>
  isBase ? number % 5 < 4 && number % 5 > 0 : number % 5 > 1 || number % 5 === 0;

describe("a flaky test", () => {
  it("proves no fix, and is counted", async () => {
    const { hear } = await makeMoody("good\n", threeInFive);
    const judgement = await hear(COMMENT);
    expect(judgement).toMatchObject({
      outcome: "fail",
      is_unprovable: true,
      flaky: [{ test: "moody", failed: 6, runs: 10 }],
    });
    expect(judgement.reason).toContain('"moody" failed 6 of 10 runs');
  });

  it("proves none when it failed every run on the base by chance", async () => {
    const { hear } = await makeMoody("good\n", ({ number, isBase }) => isBase || number === 4);
    expect(await hear(COMMENT)).toMatchObject({
      is_unprovable: true,
      reason: expect.stringContaining("failed 1 of 6 runs"),
      flaky: [],
    });
  });

  it("proves none when it fails and passes in spells", async () => {
    const { hear } = await makeMoody("good\n", ({ number, isBase }) => isBase && number <= 10);
    expect(await hear(COMMENT)).toMatchObject({
      is_unprovable: true,
      reason: expect.stringContaining("then it passed there too"),
    });
  });

  it("blocks no real fix, and does not hide a missing one", async () => {
    const { hear } = await makeMoody("bad\n", ({ number }) => number % 5 !== 3);
    const judgement = await hear(FIX);
    expect(judgement, evidenceOf(judgement)).toMatchObject({
      outcome: "pass",
      warnings: [],
      flaky: [{ test: "moody" }],
    });
    expect(evidenceOf(judgement)).toContain("failed 10 of 10 runs on the base, and 0 of 6 with the change");
    const missing = await hear(COMMENT);
    expect([missing.outcome, missing.is_unprovable]).toEqual(["fail", undefined]);
  });

  it("blocks no real fix when the base had time for too few runs to show it", async () => {
    const settings = { test: "sleep 0.5; sh test/run.sh", rerun_time: "1s" };
    const flaky = await makeMoody("bad\n", ({ number, isBase }) => isBase || number === 1, settings);
    expect(await flaky.hear(FIX)).toMatchObject({ outcome: "pass", warnings: [{ label: "flaky" }] });
    const broken = await makeMoody("bad\n", () => true, settings);
    expect((await broken.hear(FIX)).outcome).toBe("fail");
  });

  it("blocks no other change, whether it fails on the base at first or only later", async () => {
    const { hear } = await makeMoody("good\n", ({ number, isBase }) => number % 2 === (isBase ? 0 : 1));
    expect(await hear({ ...COMMENT, isFix: false })).toMatchObject({
      outcome: "pass",
      flaky: [{ test: "moody", failed: 5 }],
    });
  });

  it("is a warning if the base never shows it, and the change's fault if it then fails often", async () => {
    const once = await makeMoody("good\n", ({ number, isBase }) => !isBase && number === 1);
    expect(await once.hear({ ...COMMENT, isFix: false })).toMatchObject({
      outcome: "pass",
      warnings: [{ label: "flaky" }],
    });
    const often = await makeMoody("good\n", ({ number, isBase }) => !isBase && number % 2 === 1);
    expect(evidenceOf(await often.hear({ ...COMMENT, isFix: false }))).toContain("the change has made it flaky");
  });

  it("hides no later stage of the same command", async () => {
    const { hear } = await makeMoody("good\n", ({ number }) => number % 2 === 1, {
      test: "sh test/run.sh && test ! -e notes.txt",
    });
    expect((await hear({ ...COMMENT, isFix: false })).outcome).toBe("fail");
  });

  it("that is red on both sides at first does not count as still red", async () => {
    const { hear } = await makeMoody("good\n", ({ number }) => number < 4);
    expect(await hear({ ...COMMENT, isFix: false, request: { purpose: "unknown" } })).toMatchObject({
      outcome: "pass",
      still_red: [],
    });
  });

  it("that is remembered blocks nothing, but may not be deleted", async () => {
    const { hear } = await makeMoody("bad\n", ({ isBase }) => !isBase);
    const request = { flakyTests: [{ check: "test", test: "moody", failed: 5, runs: 10 }] };
    expect((await hear(FIX)).outcome).toBe("fail");
    expect(await hear({ ...FIX, request })).toMatchObject({ outcome: "pass", warnings: [{ label: "flaky" }] });
    const deleted = await hear({ files: { ...FIX.files, "test/run.sh": "echo ok 1 - adds; echo 1..1" }, request });
    expect(evidenceOf(deleted)).toContain('"moody" passed on the base and is no longer reported');
  });

  it("that is remembered counts as broken after twenty failures", async () => {
    const { owner, checker } = await makeMoody("good\n", () => true);
    const first = await runOne(checker, owner.first, "test");
    const check = { name: "test", run: "sh test/run.sh" };
    const { steady } = await countFailures(checker, owner.first, check, {
      first,
      remembered: [{ check: "test", test: "moody", failed: 9, runs: 10 }],
    });
    expect(steady).toMatchObject([{ test: "moody", failed: 20, runs: 20 }]);
  });
});

describe("reruns", () => {
  const name = "test/a.test.js > adds";
  const files = { "test/run.sh": `[ "$1" ] || sleep 1; echo "not ok 1 - ${name}"; echo 1..1; exit 1` };
  async function commandsOf(settings) {
    const { owner, checker, commands } = await makeJudge(files, { test: "sh test/run.sh", ...settings });
    const first = await runOne(checker, owner.first, "test");
    await countFailures(checker, owner.first, { name: "test", run: "sh test/run.sh" }, { first, remembered: [] });
    return commands.slice(1).map(({ command }) => command);
  }

  it("end with the repo's time for them, after at least one", async () => {
    expect(await commandsOf({ rerun_time: "1s" })).toEqual(["sh test/run.sh"]);
  });

  it("are of the failing tests alone where whole runs would not fit", async () => {
    const commands = await commandsOf({ rerun_time: "8s", test_one: "sh test/run.sh {name}" });
    expect(new Set(commands.map((command) => command.includes("run.sh 'test/a.test.js'")))).toEqual(new Set([true]));
  });
});
