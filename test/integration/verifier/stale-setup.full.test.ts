import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { createChecker, runOne } from "#shared/judge/checks/checker.js";
import { makeJudge } from "../../support/judging.js";

const FILES = { ".gitignore": "gen/\n", "schemas/a.txt": "good\n", "code.txt": "one\n" };
const GENERATE = "mkdir -p gen && cat schemas/*.txt >gen/all";
const test = "grep -q good gen/all && ! grep bad gen/all";
/** Only with the host's network does a sandbox have its name servers or its hosts. */
const ONLINE = "! grep -q nightkeep /etc/hosts";

async function makeWatched(files, settings) {
  const made = await makeJudge(files, settings);
  const setups = [];
  made.options.onSetup = async (detail) => void setups.push(/offline|with the network/.exec(detail)[0]);
  return { ...made, setups, change: (changes, more) => made.hear({ isFix: false, files: changes, ...more }) };
}

describe("setup's output is never stale", () => {
  it.each([
    ["edits a file that it read", { "schemas/a.txt": "bad\n" }],
    ["adds one to a folder that it listed", { "schemas/b.txt": "bad\n" }],
    ["adds one that it only looked for", { "extra.txt": "bad\n" }],
    ["removes what it needs", { "schemas/a.txt": null }],
  ])("a change that %s is set up again, offline", async (_, changes) => {
    const setup = `${GENERATE} && if [ -e extra.txt ]; then cat extra.txt >>gen/all; fi`;
    const { change, setups } = await makeWatched(FILES, { setup, test });
    expect(await change(changes)).toMatchObject({ outcome: "fail", reason: expect.stringContaining("is now red") });
    expect(setups.filter((each) => each !== "offline")).toEqual(["with the network"]);
  });

  it("a change to files that it did not read costs no setup", async () => {
    const { change, setups } = await makeWatched(FILES, { setup: GENERATE, test });
    expect((await change({ "code.txt": "two\n" })).outcome).toBe("pass");
    expect(setups).toEqual(["with the network"]);
  });

  it("a run that another release saved by other rules is replaced", async () => {
    const { change, setups, options } = await makeWatched(FILES, { setup: GENERATE, test });
    await change({ "code.txt": "two\n" });
    const saved = join(options.cacheDir, "sandbox");
    const entry = readdirSync(saved).find((name) => /^setup-[^.]+$/.test(name));
    const file = join(saved, entry, "record.json");
    const record = JSON.parse(readFileSync(file, "utf8"));
    record.inputs.digests.read = "by other rules";
    writeFileSync(file, JSON.stringify(record));
    expect((await change({ "code.txt": "three\n" })).outcome).toBe("pass");
    expect(setups).toEqual(["with the network", "with the network"]);
  });

  it("a value of pass_env that the repo holds too stays as it is, and a secret one is overwritten", async () => {
    vi.stubEnv("REGISTRY_USER", "acme-builder");
    vi.stubEnv("REGISTRY_TOKEN", "made-up-token");
    onTestFinished(() => vi.unstubAllEnvs());
    const setup = 'mkdir gen && echo "$REGISTRY_USER $REGISTRY_TOKEN" >gen/login';
    const files = { ...FILES, "name.txt": "@acme-builder/app\n" };
    const { options, owner } = await makeWatched(files, { setup, test: "cat name.txt gen/login" });
    const checker = createChecker({
      ...options,
      sandbox: { ...options.sandbox, passEnv: ["REGISTRY_USER", "REGISTRY_TOKEN"] },
    });
    expect((await runOne(checker, owner.first, "test")).output).toBe("@acme-builder/app\nacme-builder xxxxxxxxxxxxx\n");
  });

  it("the offline run has the package caches, and nothing else of the first", async () => {
    const download = `if [ ! -e ~/.cache/package ]; then ${ONLINE} && mkdir -p ~/.cache && touch ~/.cache/package; fi`;
    const setup = `${download} && test ! -e gen -a ! -e ~/made && touch ~/made && ${GENERATE}`;
    const { change, setups } = await makeWatched(FILES, { setup, test });
    expect((await change({ "schemas/a.txt": "still good\n" })).outcome).toBe("pass");
    expect(setups).toEqual(["with the network", "offline"]);
  });

  it.each([
    ["fails", `${ONLINE} && ${GENERATE} && echo tool >gen.tool`],
    ["writes an empty download", `${GENERATE}; (${ONLINE} && echo tool) | cat >gen.tool`],
    ["passes over a download", `${GENERATE}; if ${ONLINE}; then echo tool >gen.tool; fi`],
  ])("a setup that %s offline needs approval, but only for a change that it would read", async (_, setup) => {
    const { change, setups } = await makeWatched(FILES, { setup, test: `${test} && test -s gen.tool` });
    expect((await change({ "new.txt": "" })).outcome).toBe("pass");
    const bad = { "schemas/a.txt": "bad\n" };
    expect(await change(bad)).toMatchObject({ outcome: "approval", causes: [{ label: "dependencies" }] });
    expect(setups.filter((each) => each !== "offline")).toEqual(["with the network"]);
    expect((await change(bad, { dependenciesApproved: true })).outcome).toBe("fail");
  });

  it("a log with a name of its own each time does not stop it running offline", async () => {
    const { change } = await makeWatched(FILES, { setup: `${GENERATE} && date >setup-$(date +%N).log`, test });
    expect((await change({ "schemas/a.txt": "still good\n" })).outcome).toBe("pass");
  });

  it("the build cache does not bring back an older commit's", async () => {
    const { owner, checker, change } = await makeWatched(FILES, { setup: GENERATE, test, cache: ["gen"] });
    expect((await change({ "code.txt": "two\n" })).outcome).toBe("pass");
    expect((await runOne(checker, owner.commit({ "schemas/a.txt": "bad\n" }), "test")).outcome).toBe("fail");
  });

  it("a later head is set up for itself, also where setup only asked git", async () => {
    const setup = `${GENERATE} && git rev-parse HEAD >gen/commit`;
    const { owner, checker } = await makeWatched(FILES, { setup, test: "cat gen/all gen/commit" });
    const outputAt = async (commit) => (await runOne(checker, commit, "test")).output;
    expect(await outputAt(owner.first)).toBe(`good\n${owner.first}\n`);
    const second = owner.commit({ "code.txt": "two\n" });
    expect(await outputAt(second)).toBe(`good\n${second}\n`);
    const third = owner.commit({ "schemas/a.txt": "better\n" });
    expect(await outputAt(third)).toBe(`better\n${third}\n`);
  });
});
