import fc from "fast-check";
import { expect, test } from "vitest";
import { submoduleUrl } from "#shared/git/submodule-url.js";
import { fetchSubmodules } from "#shared/git/submodules.js";
import { makeRepo } from "../../support/repo.js";
import { mirrored } from "./fixture.js";

const pieces = (...units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength: 6 });
const scraps = pieces(..."a./:@%~ ", "../", "//");
const SERVERS = ["https://me:pw@example.com", "ssh://git@example.com:22", "git+ssh://example.com"];

/** Commits a link to `commit` at `lib`, and gives the new head. */
function link(repo, commit, settings) {
  for (const [key, value] of Object.entries({ path: "lib", ...settings })) {
    repo.git("config", "-f", ".gitmodules", `submodule.lib.${key}`, value);
  }
  repo.git("add", ".gitmodules");
  repo.git("update-index", "--add", "--cacheinfo", `160000,${commit},lib`);
  repo.git("commit", "--quiet", "--message", "Link a library");
  repo.git("push", "--quiet", "origin", "HEAD");
  return repo.git("rev-parse", "HEAD");
}

test("a relative address is resolved as git resolves it", () => {
  const repo = makeRepo({ "a.txt": "" });
  link(repo, repo.first, { url: "./lib" });
  const start = fc.constantFrom(...SERVERS.map((server) => `${server}/`), "git@example.com:", "file:///srv/", "/srv/");
  const names = (minLength) => fc.array(pieces(..."ab1é_"), { minLength, maxLength: 4 }).map((all) => all.join("/"));
  const step = fc.constantFrom("./", "../", "./../", "../../");
  const property = fc.property(start, names(3), step, names(1), (prefix, path, up, name) => {
    const [parent, declared] = [`${prefix}${path}.git`, up + name];
    repo.git("config", "remote.origin.url", parent);
    repo.git("config", "-f", ".gitmodules", "submodule.lib.url", declared);
    repo.git("submodule", "init");
    expect(submoduleUrl(parent, declared)).toBe(repo.git("config", "submodule.lib.url"));
    repo.git("config", "--remove-section", "submodule.lib");
  });
  fc.assert(property, { seed: 8, numRuns: 60 });
});

test("a relative address never leaves its parent's server", () => {
  const parts = [
    fc.constantFrom(...SERVERS),
    fc.constantFrom("", "/", "/a/b.git"),
    fc.constantFrom("./", "../"),
    scraps,
  ];
  const property = fc.property(...parts, (server, path, up, rest) =>
    submoduleUrl(server + path, up + rest).startsWith(`${server}/`),
  );
  fc.assert(property, { seed: 8, numRuns: 500 });
});

test("a repo on a server can name no folder of this machine, and no repo a transport that runs programs", () => {
  const property = fc.property(fc.constantFrom(...SERVERS), scraps, (server, rest) => {
    for (const start of ["/", "file://", "ext::"]) expect(submoduleUrl(`${server}/a`, start + rest)).toBeUndefined();
    expect(submoduleUrl("/srv/app", `ext::${rest}`)).toBeUndefined();
  });
  fc.assert(property, { seed: 8, numRuns: 500 });
});

test("submodules nest five deep, and a sixth is refused unless it is left out", async () => {
  const { home, repo, mirror } = await mirrored({ "a.txt": "" });
  const levels = [1, 2, 3, 4, 5].map((level) =>
    makeRepo({ "a.txt": `${level}` }, { name: `lib${level}`, parent: home }),
  );
  function fetchDownTo(innermost) {
    const outer = [repo, ...levels.slice(0, -1)];
    const commit = outer.reduceRight((inner, each, index) => link(each, inner, { url: levels[index].url }), innermost);
    return mirror.fetch().then(() => fetchSubmodules(mirror, mirror.remote, { commit, trusted: commit }));
  }
  const fifth = levels.at(-1);
  expect((await fetchDownTo(fifth.first)).at(-1)).toMatchObject({ path: "lib/lib/lib/lib/lib", commit: fifth.first });
  await expect(fetchDownTo(link(fifth, repo.first, { url: repo.url }))).rejects.toThrow("nest more than 5 deep");
  expect(await fetchDownTo(link(fifth, repo.first, { update: "none" }))).toHaveLength(5);
});
