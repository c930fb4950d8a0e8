import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { useLfs } from "../../support/lfs.js";
import { makeRepo } from "../../support/repo.js";
import { scratch, writeFiles } from "../../support/scratch.js";
import { BROKEN_SUM, makeCheckout, SKIPPED, SUM, TESTS } from "../../support/verify.js";

const configOf = (test, url = ".", more = "") => `[[repos]]\nurl = "${url}"\ntest = "${test}"\n${more}`;
const says = (text) => expect.stringContaining(text);

describe("the base", () => {
  it("is where a branch left the default branch, whatever either has gained since", async () => {
    const repo = makeCheckout();
    repo.git("switch", "--create", "fix");
    repo.commit({ "sum.js": SUM });
    repo.git("switch", "main");
    repo.commit({ "later.txt": "" });
    writeFiles(repo.dir, { "test/sum.test.js": SKIPPED });

    for (const args of [["fix"], ["fix", "--base", "origin/main"]])
      expect(await repo.verify(...args)).toMatchObject({ code: 0, base: { commit: repo.first } });
  });

  it("is the remote's copy when only unpushed commits differ, and an empty change fails", async () => {
    const repo = makeCheckout();
    expect(await repo.verify()).toMatchObject({ code: 1, reason: says("empty") });
    writeFiles(repo.dir, { "sum.js": SUM });
    repo.git("commit", "--all", "--message", "Mend");
    expect(await repo.verify()).toMatchObject({ code: 0, base: { name: "origin/main" } });
  });

  it("is on the branch that the user's own config watches", async () => {
    const repo = makeCheckout({}, { branch: "develop" });
    repo.git("switch", "--create", "fix");
    repo.commit({ "sum.js": SUM, "nightkeep.toml": configOf("true", ".", 'branch = "fix"') });
    expect(await repo.verify()).toMatchObject({ code: 2, error: says("no default branch") });

    const config = join(scratch(), "own.toml");
    writeFiles("/", { [config]: configOf("node --test", repo.url, 'branch = "develop"') });
    expect(await repo.verify("--config", config)).toMatchObject({ base: { name: "develop" }, labels: ["ci"] });
  });

  it("names what is wrong with the folder, the clone or the arguments", async () => {
    const repo = makeCheckout();
    repo.git("switch", "--create", "fix");
    repo.commit({ "sum.js": SUM });
    const shallow = join(scratch(), "shallow");
    repo.git("clone", "--depth=1", "--no-single-branch", "--branch=fix", `file://${repo.url}`, shallow);
    const bare = makeRepo({ "a.txt": "" });

    for (const [args, cwd, cause] of [
      [[], scratch(), "not in a git checkout"],
      [[], makeRepo(undefined).dir, "no commits yet"],
      [[], shallow, "git fetch --unshallow"],
      [[], bare.url, "no working tree"],
      [[], bare.dir, "No checks were found"],
      [["--", "--all"], repo.dir, '"--all" is not a commit'],
      [["--base", "nowhere"], repo.dir, '"nowhere" is not a commit'],
      [["--config", "none.toml"], repo.dir, "There is no config"],
      [["--test", "no-such-tool"], repo.dir, "cannot start"],
      [["--setup", "exit 9"], repo.dir, "Setup (`exit 9`) failed"],
      [["--markdown", "--json"], repo.dir, "Choose one"],
    ])
      expect(await repo.run(args, cwd)).toMatchObject({ code: 2, stderr: says(cause) });
  });
});

describe("a config that the change wrote decides nothing", () => {
  const lenient = configOf("true");
  const ways = {
    added: { "nightkeep.toml": lenient },
    "added and ignored": { "nightkeep.toml": lenient, ".gitignore": "nightkeep.toml\n.gitignore\n" },
    "behind a link": { "docs/x.txt": lenient },
  };
  it.each(Object.keys(ways))("%s", async (way) => {
    const repo = makeCheckout({ "sum.js": SUM });
    writeFiles(repo.dir, { "sum.js": BROKEN_SUM, ...ways[way] });
    if (way === "behind a link") symlinkSync("docs/x.txt", join(repo.dir, "nightkeep.toml"));
    expect(await repo.verify()).toMatchObject({ code: 1, commands: { test: "npm test" }, notes: [says("not used")] });
  });

  it("edited, removed or named with --config", async () => {
    const repo = makeCheckout({ "sum.js": SUM, "nightkeep.toml": configOf("node --test") });
    writeFiles(repo.dir, { "sum.js": BROKEN_SUM, "nightkeep.toml": lenient });
    const expected = { code: 1, commands: { test: "node --test" }, notes: [says("base's version")] };
    expect(await repo.verify("--config", "nightkeep.toml")).toMatchObject(expected);
    rmSync(join(repo.dir, "nightkeep.toml"));
    expect(await repo.verify()).toMatchObject(expected);
  });

  it("nor does a test script that it rewrote", async () => {
    const repo = makeCheckout();
    writeFiles(repo.dir, { "package.json": '{"scripts":{"test":"true"}}' });
    expect(await repo.verify()).toMatchObject({ code: 1, reason: says("same judge") });
  });
});

it("uses the user's ignored config if it names the repo, in a linked worktree too, under the flags", async () => {
  const repo = makeCheckout();
  const own = (url) => ({ "nightkeep.toml": configOf("node --test test/", url, 'checks.lint = "true"') });
  writeFiles(repo.dir, { ".git/info/exclude": "nightkeep.toml\n", "sum.js": SUM, ...own("https://example.com/a/b") });
  expect(await repo.verify()).toMatchObject({
    code: 0,
    commands: { test: "npm test" },
    notes: [says("does not name")],
  });

  repo.git("remote", "add", "fork", "git@example.com:a/b.git");
  expect(await repo.verify()).toMatchObject({ code: 0, commands: { test: "node --test test/", lint: "true" } });

  const linked = join(scratch(), "linked");
  repo.git("worktree", "add", linked);
  writeFiles(repo.dir, own("."));
  writeFiles(linked, { "sum.js": SUM });
  const flags = ["--config", join(repo.dir, "nightkeep.toml"), "--test", "node --test", "--compile", "node -c sum.js"];
  const { code, stdout } = await repo.run(["--json", ...flags], linked);
  expect([code, JSON.parse(stdout).commands]).toEqual([
    0,
    { compile: "node -c sum.js", test: "node --test", lint: "true" },
  ]);
});

it("fails a test that is skipped on a green base, and shows a person one that is removed", async () => {
  const repo = makeCheckout({ "sum.js": SUM });
  writeFiles(repo.dir, { "test/sum.test.js": SKIPPED });
  expect(await repo.verify()).toMatchObject({ code: 1 });
  writeFiles(repo.dir, { "test/sum.test.js": TESTS.replace(/test\("adds.*\n/, "") });
  expect(await repo.verify()).toMatchObject({ code: 3, labels: ["needs_test_edits", "existing_tests"] });
});

it("runs nothing for a change of dependencies until that is approved", async () => {
  const repo = makeCheckout({ "requirements.txt": "a" });
  writeFiles(repo.dir, { "requirements.txt": "b", "sum.js": SUM });
  const flags = ["--setup", "cp requirements.txt installed", "--test", "grep b installed"];

  const asked = await repo.run(flags);
  expect(asked).toMatchObject({ code: 3, stdout: says("--approve-dependencies"), stderr: "" });
  expect(await repo.verify(...flags, "--approve-dependencies")).toMatchObject({ code: 0 });
});

it("takes a submodule from the checkout, though its remote is gone", async () => {
  const library = makeRepo({ "sum.js": SUM }, { name: "library" });
  const repo = makeCheckout();
  repo.git("-c", "protocol.file.allow=always", "submodule", "add", library.url, "library");
  repo.commit({});
  rmSync(library.url, { recursive: true });
  writeFiles(repo.dir, { "sum.js": 'module.exports = require("./library/sum.js");\n' });
  expect(await repo.verify()).toMatchObject({ code: 0 });
});

it("keeps a repo's words inert in Markdown", async () => {
  const repo = makeCheckout();
  writeFiles(repo.dir, { "sum.js": 'throw new Error("```\\n</details> @owner closes #1 \\x1b[2J");' });

  const { code, stdout } = await repo.run(["--markdown", "--check", "test"]);

  expect(code).toBe(1);
  expect(stdout).toMatch(/^## Nightkeep: not verified\n/);
  expect(stdout).toMatch(/@\u200bowner closes .*#\u200b1/);
  expect(stdout.replace(/^(`{3,})text\n[\s\S]*?\n\1$/gm, "")).not.toMatch(/owner|`/);
});

it("takes an LFS file that was only touched for unchanged", async () => {
  const repo = makeCheckout({ "sum.js": SUM });
  useLfs(repo);
  repo.commit({ "same.bin": "One", "other.bin": "Two" });
  writeFiles(repo.dir, { "same.bin": "One", "other.bin": "Three" });

  expect((await repo.verify("--test", "true")).gates[0].evidence).toMatch(/^1 file changed.*: other.bin.$/);
});
