import { describe, expect, it, onTestFinished } from "vitest";
import { readFileAt } from "#shared/git/files.js";
import { runSandboxed } from "#shared/sandbox/run.js";
import { markOfWrites } from "#shared/sandbox/snapshot.js";
import { closeWorkspace, openWorkspace, snapshot } from "#shared/sandbox/workspace.js";
import { makeJudge } from "../../support/judging.js";
import { until } from "../../support/wait.js";

async function open(options, commit, setupCommit = commit) {
  const { workspace } = await openWorkspace({ ...options, commit, setupCommit });
  onTestFinished(() => closeWorkspace(workspace));
  const sh = async (script) =>
    (await runSandboxed(workspace, { argv: ["sh", "-c", script], tier: "execute", timeoutMs: 60_000 })).output;
  return { workspace, sh };
}

it("a snapshot after a rest sees a write that keeps the file's size and time, and a removal", async () => {
  const { owner, options } = await makeJudge({ "deep/a.txt": "one\n" }, {});
  const { workspace, sh } = await open(options, owner.first);
  async function textAfter(script) {
    await sh(script);
    if (workspace.overlay)
      await until("the last write has settled", () => markOfWrites(workspace).settlesAtMs < Date.now());
    return readFileAt(workspace, await snapshot(workspace), "deep/a.txt");
  }
  expect(await textAfter("echo two > deep/a.txt; touch -d 2020-01-01 deep/a.txt")).toBe("two\n");
  expect(await textAfter("true")).toBe("two\n");
  expect(await textAfter("echo six > deep/a.txt; touch -d 2020-01-02 deep/a.txt")).toBe("six\n");
  expect(await textAfter("rm deep/a.txt")).toBeUndefined();
});

describe.each([
  ["writes a file that the commit tracks", "echo made > new.txt", "kept\n"],
  ["edits a tracked file", "echo edited > b.txt", "edited\n"],
  ["writes only its own", "mkdir deps", "kept\n"],
])("where setup %s", (_name, setup, b) => {
  it("a later commit has its own files", async () => {
    const { owner, options, propose } = await makeJudge(
      { "a.txt": "one\n", "b.txt": "kept\n", "gone.txt": "" },
      { setup },
    );
    const later = await propose({ files: { "a.txt": "two\n", "new.txt": "tracked\n", "gone.txt": null } });
    const { sh } = await open(options, later, owner.first);
    expect(await sh("cat a.txt new.txt b.txt; test ! -e gone.txt || echo left")).toBe(`two\ntracked\n${b}`);
  });
});
