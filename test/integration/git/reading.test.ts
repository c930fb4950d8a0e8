import { chmodSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { commitFiles, commitTree, overlay } from "#shared/git/commit.js";
import { changesBetween, containsPatch, patchBetween } from "#shared/git/diff.js";
import { grepAt, listFilesAt, readFileAt } from "#shared/git/files.js";
import { commitsBetween, isAncestor } from "#shared/git/history.js";
import { mirrored } from "./fixture.js";

const ODD = 'dir é/"a\tb"\n*.js';

test("changes keep odd names, modes and types, and neither attributes nor a NUL byte hide a line", async () => {
  const { repo, mirror, commit } = await mirrored({ gone: "x\n", link: "x\n", "run.sh": "x\n", z: "1\n2\n3\n" });
  rmSync(join(repo.dir, "link"));
  symlinkSync("z", join(repo.dir, "link"));
  chmodSync(join(repo.dir, "run.sh"), 0o755);
  const files = { ".gitattributes": "* -diff\n", [ODD]: "//\0\nexit()\n", empty: "", gone: null, z: "1\n++ b\n3\n" };
  const head = await commit(files);

  const changes = await changesBetween(mirror, repo.first, head);
  expect(
    changes.map((each) => [
      each.path,
      each.status,
      each.newMode,
      each.binary,
      each.hunks.flatMap(({ added }) => added),
    ]),
  ).toEqual([
    [".gitattributes", "added", "100644", false, ["* -diff"]],
    [ODD, "added", "100644", true, ["//\0", "exit()"]],
    ["empty", "added", "100644", false, []],
    ["gone", "deleted", "000000", false, []],
    ["link", "modified", "120000", false, ["z"]],
    ["run.sh", "modified", "100755", false, []],
    ["z", "modified", "100644", false, ["++ b"]],
  ]);
  expect(changes.at(-1).hunks).toEqual([
    { oldStart: 2, oldLines: 1, newStart: 2, newLines: 1, added: ["++ b"], removed: ["2"] },
  ]);
  expect(await patchBetween(mirror, repo.first, head)).toContain("\n-2\n+++ b\n");
  expect(await changesBetween(mirror, head, head)).toEqual([]);
});

test("applying a file's hunks to its old text gives its new text", async () => {
  const { mirror, commit } = await mirrored();
  const line = fc.constantFrom(
    "a",
    "",
    "\r",
    "-- a/x",
    "++ b/x",
    "@@ -1 +1 @@",
    "diff --git a/x b/x",
    "\\ No newline",
    "\0",
    "é",
  );
  const lines = fc.array(line, { maxLength: 8 });
  const cases = fc.sample(fc.tuple(lines, lines), { seed: 7, numRuns: 150 });
  const side = (which) =>
    Object.fromEntries(cases.map((pair, name) => [name, pair[which].map((each) => `${each}\n`).join("")]));
  const changes = await changesBetween(mirror, await commit(side(0)), await commit(side(1)));

  for (const [name, [before, after]] of cases.entries()) {
    const text = [...before];
    for (const hunk of changes.find(({ path }) => path === String(name))?.hunks.toReversed() ?? [])
      expect(text.splice(hunk.oldStart - Math.min(hunk.oldLines, 1), hunk.oldLines, ...hunk.added)).toEqual(
        hunk.removed,
      );
    expect(text).toEqual(after);
  }
});

test("files and history are read from commits", async () => {
  const { repo, mirror, commit } = await mirrored({ [ODD]: "one\n// TODO: two\n", big: "x".repeat(100_000) });
  const second = await commit({ b: "TODO" }, "Second\n\nBody");
  const third = await commit({}, "Third");

  expect(await listFilesAt(mirror, repo.first)).toEqual(["big", ODD]);
  expect(await readFileAt(mirror, third, ODD)).toBe("one\n// TODO: two\n");
  expect(await readFileAt(mirror, third, "big", 5)).toBe("xxxxx");
  expect([await readFileAt(mirror, third, "absent"), await readFileAt(mirror, third, "dir é")]).toEqual([
    undefined,
    undefined,
  ]);
  await expect(readFileAt(mirror, "1".repeat(40), "b")).rejects.toThrow();
  await expect(listFilesAt(mirror, "--help")).rejects.toThrow(/Not a full commit id/);
  expect(await grepAt(mirror, third, "TODO|FIXME")).toEqual([
    { path: "b", line: 1, text: "TODO" },
    { path: ODD, line: 2, text: "// TODO: two" },
  ]);
  expect(await grepAt(mirror, third, "-absent")).toEqual([]);
  expect(await commitsBetween(mirror, repo.first, third)).toMatchObject([
    { commit: third, subject: "Third", author: "Owner" },
    { commit: second, subject: "Second" },
  ]);
  expect(await commitsBetween(mirror, null, third, 1)).toHaveLength(1);
  expect([await isAncestor(mirror, second, third), await isAncestor(mirror, third, second)]).toEqual([true, false]);
});

test("an overlay puts back, removes and repeats exactly", async () => {
  const { repo, mirror, commit } = await mirrored({ [ODD]: "old", deleted: "old", source: "old", was: "file" });
  const candidate = await commit({ [ODD]: "new", deleted: null, added: "new", source: "new", was: null, "was/x": "x" });
  const paths = [ODD, "deleted", "added", "was"];
  const restored = await overlay(mirror, candidate, repo.first, paths);

  expect((await changesBetween(mirror, repo.first, restored)).map(({ path }) => path)).toEqual(["source"]);
  expect(await overlay(mirror, candidate, repo.first, paths)).toBe(restored);
  expect(await overlay(mirror, restored, repo.first, paths)).toBe(restored);
  const offer = await commitTree(mirror, { treeOf: restored, parent: repo.first, message: "--Fix\n\nWhy" });
  expect(await commitsBetween(mirror, repo.first, offer)).toMatchObject([{ subject: "--Fix", author: "Nightkeep" }]);
});

test("a patch is found when merged, squashed with other work, or edited afterwards, and not before", async () => {
  const text = (middle, last = "9") => `1\n2\n3\n4\n${middle}\n6\n7\n8\n${last}\n`;
  const { repo, mirror, commit } = await mirrored({ a: text("bug") });
  const offer = await commitFiles(mirror, repo.first, { a: text("fix") });
  const isIn = (head) => containsPatch(mirror, head, repo.first, offer);

  expect(await isIn(await commit({ other: "1" }))).toBe(false);
  expect(await isIn(await commit({ a: text("another fix") }))).toBe(false);
  expect(await isIn(offer)).toBe(true);
  expect(await isIn(await commit({ a: text("fix", "nine"), other: "2" }))).toBe(true);
  await commit({ a: text("bug") });
  await commit({ a: text("fix"), other: "3" });
  expect(await isIn(await commit({ a: text("improved") }))).toBe(true);
});
