import { mkdirSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { dropEntries, holdEntry, writeEntry } from "#shared/sandbox/cache-store.js";
import { keptOutputOf, sweepIgnoredOutput } from "#shared/sandbox/ignored-output.js";
import { untilRemoved } from "#shared/sandbox/removals.js";
import { scratch, writeFiles } from "../../support/scratch.js";

const GIB = 2 ** 30;

function openCache() {
  const cacheDir = scratch();
  const folder = join(cacheDir, "sandbox");
  const write = (key) =>
    writeEntry({ cacheDir, key }, async (draft) => writeFiles(draft, { "saved.txt": key })).then(untilRemoved);
  function age(key, days) {
    const usedAt = new Date(Date.now() - days * 86_400_000);
    utimesSync(join(folder, key), usedAt, usedAt);
  }
  return {
    cacheDir,
    folder,
    write,
    age,
    async read(key, use = async () => true) {
      const held = await holdEntry({ cacheDir, key });
      return held && use(held.path).finally(held.release);
    },
    /** An entry as a writer leaves it, with the size that it has on record. */
    leave(key, days, bytes = 1) {
      writeFiles(folder, { [`${key}/bytes`]: String(bytes) });
      age(key, days);
    },
    entries: () => readdirSync(folder).filter((name) => !name.endsWith(".lock")),
  };
}

test("an entry goes after 30 days without use, with what killed writers left", async () => {
  const cache = openCache();
  for (const key of ["idle", "recent", "used"]) await cache.write(key);
  cache.age("idle", 31);
  cache.age("recent", 29);
  cache.age("used", 31);
  await cache.read("used");
  mkdirSync(join(cache.folder, "killed.draft"));
  writeFileSync(join(cache.folder, "killed.lock"), "");

  await cache.write("new");
  expect(readdirSync(cache.folder)).toEqual(["new", "recent", "used"].flatMap((key) => [key, `${key}.lock`]));
  expect(await cache.read("idle")).toBeUndefined();
});

test("beyond 200 entries, the least recently used go", async () => {
  const cache = openCache();
  for (let n = 1; n <= 201; n++) cache.leave(`entry-${n}`, n / 100);
  await cache.write("new");
  expect(cache.entries()).toHaveLength(200);
  expect(cache.entries().filter((key) => /^(new|entry-(199|200|201))$/.test(key))).toEqual(["entry-199", "new"]);
});

test("beyond 20 GiB, the least recently used go, but not while they are being read", async () => {
  const cache = openCache();
  cache.leave("lent", 0, 12 * GIB);
  cache.leave("recent", 1, 12 * GIB);
  cache.leave("old", 2, 12 * GIB);
  await cache.read("lent", async () => {
    cache.age("lent", 3);
    await cache.write("new");
  });
  expect(cache.entries()).toEqual(["lent", "new", "recent"]);
  await cache.write("newer");
  expect(cache.entries()).toEqual(["new", "newer", "recent"]);
});

test("what a task has built outlasts a full disk and the bound on size, and goes when the task has ended", async () => {
  const cache = openCache();
  const [open, ended] = ["aaaaaaaaaaaa", "bbbbbbbbbbbb"].map((id) => `${keptOutputOf(cache.cacheDir, id, 1).key}+1`);
  for (const key of [open, ended]) await cache.write(key);
  cache.leave(open, 2, 30 * GIB);
  await cache.write("new");
  expect(await dropEntries(cache.cacheDir)).toBe(1);
  expect(cache.entries()).toEqual([open, ended]);
  await sweepIgnoredOutput(cache.cacheDir, async (id) => id === "aaaaaaaaaaaa");
  expect(cache.entries()).toEqual([open]);
});
