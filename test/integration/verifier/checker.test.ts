import { chmodSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { bisect } from "#shared/judge/checks/bisect.js";
import { configuredChecks, createChecker } from "#shared/judge/checks/checker.js";
import { workspacesFolder } from "#shared/sandbox/workspace-folders.js";
import { makeJudge } from "../../support/judging.js";
import { scratch, writeFiles } from "../../support/scratch.js";

const files = { "state.txt": "good\n" };
const isGood = "grep -qx good state.txt";
const run = (checker, commit, { names, ...how } = {}) =>
  checker.runTrusted(commit, configuredChecks(checker.repo, names), how);
const outcomes = (results) => Object.fromEntries(results.map(({ name, outcome }) => [name, outcome]));

describe("checks", () => {
  it("end pass, fail or error, and only errors run again", async () => {
    const checks = { red: { run: "echo oops; exit 3" }, absent: { run: "no-such-tool" } };
    const { owner, checker, commands, options } = await makeJudge(files, { test: isGood, checks });
    const results = await run(checker, owner.first);
    expect(outcomes(results)).toEqual({ test: "pass", red: "fail", absent: "error" });
    expect(results[1]).toMatchObject({ output: "oops\n", reason: expect.stringContaining("status 3") });
    expect(results[2].reason).toMatch(/no-such-tool: not found.*Install it/);
    expect(outcomes(await run(checker, owner.first))).toEqual(outcomes(results));
    expect(commands.map(({ result }) => result.name)).toEqual(["test", "red", "absent", "absent"]);
    expect(readdirSync(workspacesFolder(options.dataDir))).toEqual([]);
  });

  it("run again when a setting changes or a stored result is unreadable", async () => {
    const { owner, checker, commands, options, stored } = await makeJudge(files, { test: 'test -z "$BREAK"' });
    await run(checker, owner.first);
    const other = createChecker({ ...options, repo: { ...options.repo, env: { BREAK: "1" } } });
    expect(outcomes(await run(other, owner.first))).toEqual({ test: "fail" });
    for (const key of stored.keys()) stored.set(key, Buffer.from("junk"));
    expect(outcomes(await run(checker, owner.first))).toEqual({ test: "pass" });
    expect(commands).toHaveLength(3);
  });

  it("run again, and setup with them, when a program on PATH or the version behind a shim is replaced", async () => {
    const manager = join(scratch(), ".pyenv");
    const install = (path, text) => {
      writeFiles(manager, { [path]: `#!/bin/sh\n${text}\n` });
      chmodSync(join(manager, path), 0o755);
    };
    install("shims/snake", 'exec "$PYENV_ROOT/versions/1/bin/snake"');
    install("versions/1/bin/snake", "echo old");
    install("bin/tool", "false");
    vi.stubEnv("PATH", `${manager}/shims:${manager}/bin:${process.env.PATH}`);
    vi.stubEnv("PYENV_ROOT", manager);
    onTestFinished(() => void vi.unstubAllEnvs());
    const settings = { setup: "snake > built", test: "grep -q newer built", checks: { tool: "tool" } };
    const { owner, options, commands } = await makeJudge(files, settings);
    const now = async () => outcomes(await run(createChecker(options), owner.first));
    expect([await now(), await now()]).toEqual(Array(2).fill({ test: "fail", tool: "fail" }));
    expect(commands).toHaveLength(2);
    install("versions/1/bin/snake", "echo newer");
    expect(await now()).toEqual({ test: "pass", tool: "fail" });
    install("bin/tool", "true");
    expect(await now()).toEqual({ test: "pass", tool: "pass" });
  });

  it("see what compile built, and nothing that another check wrote", async () => {
    const alone = "test -f built && test ! -e mark && test ! -e ~/mark && touch mark ~/mark";
    const settings = { compile: "touch built", test: alone, checks: { a: { run: alone }, b: { run: alone } } };
    const { owner, checker, commands } = await makeJudge(files, settings);
    expect(outcomes(await run(checker, owner.first))).toEqual({ compile: "pass", test: "pass", a: "pass", b: "pass" });
    expect(commands).toHaveLength(4);
    expect(outcomes(await run(checker, owner.first, { names: ["b"], fresh: true }))).toEqual({ b: "pass" });
  });

  it.each([
    ["setup fails", { setup: "echo no registry; exit 1", test: "true" }, /no registry/],
    ["the time runs out", { test: "sleep 600", timeout: "1s" }, /time limit.*`timeout`/],
    ["a recipe's tool is missing", { test: "make" }, /no-such-tool/],
  ])("give an error that is not stored when %s", async (_, settings, reason) => {
    const { owner, checker, stored } = await makeJudge({ Makefile: "all:\n\tno-such-tool\n" }, settings);
    expect(await run(checker, owner.first)).toMatchObject([
      { outcome: "error", reason: expect.stringMatching(reason) },
    ]);
    expect(stored.size).toBe(0);
  });

  it("reject when they are aborted", async () => {
    const stop = new AbortController();
    const { owner, options } = await makeJudge(files, { compile: "true", test: "sleep 600" }, { signal: stop.signal });
    const checker = createChecker({
      ...options,
      onCommand: () => setImmediate(() => stop.abort(new Error("cancelled"))),
    });
    await expect(run(checker, owner.first)).rejects.toThrow("cancelled");
    expect(readdirSync(workspacesFolder(options.dataDir))).toEqual([]);
  });

  it("save build output from the watched head alone", async () => {
    const { owner, checker } = await makeJudge(files, {
      test: "cat out/log; mkdir -p out; echo ran >> out/log",
      cache: ["out"],
    });
    const log = async (watched) =>
      (await run(checker, owner.first, { fresh: true, watched }))[0].output.match(/^ran/gm) ?? [];
    expect([await log(false), await log(true), await log(false), await log(false)]).toEqual([[], [], ["ran"], ["ran"]]);
  });

  it("keep the failure of a long run in their output", async () => {
    const points = (from, to) => `seq -f 'ok %g - a passing test' ${from} ${to}`;
    const test = `${points(1, 2000)}; echo 'not ok 2001 - the needle'; ${points(2002, 4000)}; exit 1`;
    const { owner, checker } = await makeJudge(files, { test });
    expect((await run(checker, owner.first))[0].output).toBe("not ok 2001 - the needle\n");
  });
});

describe("bisection", () => {
  const test = `sh -c "$(cat run.txt)" && ${isGood}`;
  const start = { ...files, "run.txt": "true" };

  it("names the breaking commit, stepping round one that cannot be checked", async () => {
    const { owner, checker } = await makeJudge(start, { test });
    owner.commit({ a: "1" });
    owner.commit({ "run.txt": "no-such-tool" });
    owner.commit({ "run.txt": "true" });
    const culprit = owner.commit({ "state.txt": "bad\n" }, "Break it");
    const head = owner.commit({ a: "2" });
    const found = await bisect(checker, "test", owner.first, head);
    expect(found.culprit.commit).toBe(culprit);
    expect(found.summary).toContain(`${culprit.slice(0, 12)} "Break it"`);
  });

  it("stops after eight runs, with the suspects that remain", async () => {
    const { owner, checker, commands } = await makeJudge(start, { test });
    owner.commit({ "run.txt": "no-such-tool" });
    for (let count = 0; count < 9; count++) owner.commit({});
    const head = owner.commit({ "run.txt": "false" });
    const found = await bisect(checker, "test", owner.first, head);
    expect([found.culprit, found.suspects.length, commands.length]).toEqual([null, 11, 8]);
  });

  it("runs nothing when the green commit was rewritten away", async () => {
    const { owner, checker, commands } = await makeJudge(start, { test });
    expect(await bisect(checker, "test", "1".repeat(40), owner.first)).toMatchObject({ culprit: null, suspects: [] });
    expect(commands).toEqual([]);
  });
});
