import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { openMirror } from "#shared/git/mirror.js";
import { createChecker, runOne } from "#shared/judge/checks/checker.js";
import { makeJudge } from "../../support/judging.js";
import { useLfs } from "../../support/lfs.js";
import { cleanEnv, scratch } from "../../support/scratch.js";

async function outputAtHead(checker) {
  const { outcome, output, reason } = await runOne(checker, (await checker.mirror.fetch()).commit, "test");
  expect(outcome, reason + output).toBe("pass");
  return output;
}

describe("a check sees what a fresh clone sees", () => {
  it.each([
    ["line endings", "od -c run.bat"],
    ["an encoding", "od -c wide.txt"],
    ["the branch", "git symbolic-ref --short HEAD; git rev-parse --abbrev-ref @{upstream} origin/HEAD; git status -sb"],
    ["tags", "git describe; git tag"],
    ["the origin", "git remote get-url origin"],
    [
      "a .git that it may write to",
      "git config a.b c && git checkout -qb other && git stash list && touch .git/hooks/x",
    ],
    [
      "the system's files",
      "wc -c </etc/machine-id; grep -q . /etc/hostname /etc/mtab && touch /var/tmp/x && id -u nobody",
    ],
  ])("%s", async (name, test) => {
    const attributes = "*.bat text eol=crlf\nwide.txt working-tree-encoding=UTF-16LE-BOM\n";
    const files = {
      ".gitattributes": attributes,
      "run.bat": "a\nb\n",
      "wide.txt": Buffer.from("\ufeffa\n", "utf16le"),
    };
    const { owner, checker } = await makeJudge(files, { test });
    owner.git("tag", "--annotate", "--message", "One", "v1");
    owner.git("tag", "aside", owner.git("commit-tree", "HEAD^{tree}", "-m", "Not on the branch"));
    owner.git("push", "--quiet", "--tags");
    owner.commit({ more: "" });
    const clone = join(scratch(), "clone");
    owner.git("clone", "--quiet", owner.url, clone);
    // This machine need not have an id of its own.
    const expected =
      name === "the system's files"
        ? "33\n65534\n"
        : execFileSync("sh", ["-c", test], { cwd: clone, env: cleanEnv(clone) });
    expect(await outputAtHead(checker)).toBe(expected.toString());
  });

  it("the content of LFS files, in a checkout that git calls clean", async () => {
    const { owner, checker } = await makeJudge({ "a.txt": "" }, { test: "cat data/*.bin; git status -s" });
    useLfs(owner);
    owner.commit({ "data/one.bin": "the content\n" });
    expect(owner.remote("show", "main:data/one.bin")).toContain("oid sha256:");
    expect(await outputAtHead(checker)).toBe("the content\n");
  });

  it.each([["--filter=blob:none"], ["--depth=1"], ["--sparse"], ["--config=core.autocrlf=true"]])(
    "when the watched repo was cloned with %s, and without its LFS files",
    async (flag) => {
      const test = "git describe --tags --abbrev=0; git show v1:old.txt; cat deep/one.bin deep/plain.txt";
      const { owner, options } = await makeJudge({ "old.txt": "old\n" }, { test });
      useLfs(owner);
      owner.git("tag", "v1");
      owner.git("push", "--quiet", "--tags");
      owner.commit({ "old.txt": null, "deep/one.bin": "large\n", "deep/plain.txt": "plain\n" });
      owner.remote("config", "uploadpack.allowFilter", "true");
      const url = join(scratch(), "watched");
      const env = cleanEnv(scratch(), { GIT_LFS_SKIP_SMUDGE: "1" });
      execFileSync("git", ["clone", "--quiet", flag, `file://${owner.url}`, url], { env });
      const mirror = await openMirror(options.dataDir, { name: "watched", url });
      expect(await outputAtHead(createChecker({ ...options, mirror }))).toBe("v1\nold\nlarge\nplain\n");
    },
  );

  it("and its stored result goes when a tag comes or goes", async () => {
    const { owner, checker, commands } = await makeJudge({ "a.txt": "" }, { test: "git tag" });
    expect([await outputAtHead(checker), await outputAtHead(checker), commands.length]).toEqual(["", "", 1]);
    owner.remote("tag", "v1", "main");
    expect(await outputAtHead(checker)).toBe("v1\n");
    owner.remote("tag", "--delete", "v1");
    expect(await outputAtHead(checker)).toBe("");
  });
});
