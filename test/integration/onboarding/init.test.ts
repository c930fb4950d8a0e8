import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, it } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { loadConfig } from "#shared/config/load.js";
import { startNode } from "../../support/process.js";
import { makeRepo } from "../../support/repo.js";
import { cleanEnv, scratch, writeFiles } from "../../support/scratch.js";

const project = { "package.json": '{"scripts":{"test":"node --test"}}', "src/a.js": "" };

async function nightkeep(cwd, args, env = {}) {
  const cli = packageFile("dist/services/cli/main.js");
  const run = startNode([cli, "--json", ...args], { cwd, env: cleanEnv(scratch(), env) });
  return { code: await run.exited, ...JSON.parse(run.stdout) };
}
const init = (cwd, ...args) => nightkeep(cwd, ["init", ...args]);

it("configures the main branch as committed, and leaves the checkout's status as it was", async () => {
  const repo = makeRepo(project, { name: "mon café" });
  repo.git("switch", "--create", "feature");
  repo.commit({ "go.mod": "" });
  writeFiles(repo.dir, { "yarn.lock": "", "src/a.js": "edited" });
  const before = repo.git("status", "--porcelain");

  expect(await init(repo.dir)).toMatchObject({ code: 0, setup: null, test: "npm test" });

  expect(repo.git("status", "--porcelain")).toBe(before);
  const config = loadConfig(join(repo.dir, "nightkeep.toml"));
  expect(config.repos).toMatchObject([{ name: "mon café", url: repo.dir, branch: "main" }]);
  expect(readFileSync(join(config.skills[0], "todo-review/SKILL.md"), "utf8")).toMatch(
    /^autonomous: true\nevery: sunday$/m,
  );
});

it("never overwrites a config or a skill", async () => {
  const [repo, dir] = [makeRepo(project), scratch()];
  const skill = ".nightkeep/skills/todo-review/SKILL.md";
  writeFiles(dir, { "nightkeep.toml": "mine", [skill]: "mine too" });
  expect(await init(dir, repo.dir)).toMatchObject({ code: 2, error: expect.stringContaining("already exists") });
  expect(await init(dir, join(repo.dir, "src"), "--config", "other.toml")).toMatchObject({ code: 0, repo: repo.dir });
  expect(["nightkeep.toml", skill].map((file) => readFileSync(join(dir, file), "utf8"))).toEqual(["mine", "mine too"]);
});

it("reads a bare repo, by its path or its url", async () => {
  const { url } = makeRepo(project, { branch: "develop" });
  for (const where of [url, pathToFileURL(url).href]) {
    expect(await init(scratch(), where)).toMatchObject({ code: 0, repo: where, test: "npm test" });
  }
});

it("reads a checkout with no commits, and says what is missing", async () => {
  const repo = makeRepo(undefined, { branch: "start" });
  writeFiles(repo.dir, project);
  const result = await init(repo.dir);
  expect(result).toMatchObject({ code: 0, branch: "start", test: "npm test", provider: null });
  expect(result.notes.join(" ")).toMatch(/no commits yet.*No model key/);
});

it("writes nothing for a folder that is not a repo", async () => {
  const dir = scratch();
  expect(await init(dir)).toMatchObject({ code: 2, error: expect.stringContaining("not a git repository") });
  expect(readdirSync(dir)).toEqual([]);
});

it("takes the forge from the remote, and watches the remote once there is a token", async () => {
  const repo = makeRepo(project);
  repo.git("remote", "set-url", "origin", "https://me:made-up@github.com/acme/app.git");
  const [without, given] = [scratch(), scratch()];

  expect((await init(without, repo.dir)).notes.join()).toContain("put a token in GITHUB_TOKEN");
  expect(loadConfig(join(without, "nightkeep.toml")).repos).toMatchObject([{ url: repo.dir, forge: undefined }]);
  await nightkeep(given, ["init", repo.dir], { GH_TOKEN: "made-up" });
  expect(loadConfig(join(given, "nightkeep.toml")).repos).toMatchObject([
    { url: "https://github.com/acme/app.git", forge: { kind: "github", repo: "acme/app", tokenEnv: "GH_TOKEN" } },
  ]);
});

it("adds a repo to a config, and leaves all that was there as it was", async () => {
  const [first, second, dir] = [makeRepo(project), makeRepo({ "go.mod": "" }), scratch()];
  const file = join(dir, "nightkeep.toml");
  const before = `# Mine\r\n[[repos]]\r\nurl = "${first.url}" # the first\r\n\r\n[limits]\r\nmax_attempts = 3 # no newline`;
  writeFiles(dir, { "nightkeep.toml": before });

  const added = await nightkeep(dir, ["add", second.url]);

  expect(added).toMatchObject({ code: 0, test: "go test -v ./..." });
  const after = readFileSync(file, "utf8");
  expect(after.slice(0, before.length)).toBe(before);
  expect(after).not.toMatch(/[^\r]\n/);
  expect(loadConfig(file)).toMatchObject({
    limits: { maxAttempts: 3 },
    repos: [{ name: "app" }, { name: added.name, url: second.url }],
  });

  expect(await nightkeep(dir, ["add", pathToFileURL(first.url).href])).toMatchObject({
    code: 2,
    error: expect.stringContaining('already has this repo, as "app"'),
  });
  expect(await nightkeep(dir, ["add", first.url, "--name", "APP"])).toMatchObject({
    code: 2,
    error: expect.stringContaining("nothing was written"),
  });
  expect(readFileSync(file, "utf8")).toBe(after);
  expect(await nightkeep(scratch(), ["add", first.url])).toMatchObject({
    code: 2,
    error: expect.stringContaining("nightkeep init"),
  });
});
