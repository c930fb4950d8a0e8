import { existsSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { ifProblem, Problem } from "#shared/base/problem.js";
import { decodeText } from "#shared/base/text.js";
import type { Config, RepoConfig } from "#shared/config/config.js";
import { configPath, emptyConfig, loadConfig, parseConfig } from "#shared/config/load.js";
import { repoSchema } from "#shared/config/repo-schema.js";
import { detectCommands } from "#shared/detect/detect.js";
import { locate } from "#shared/domain/repo-url.js";
import { git, gitLine } from "#shared/git/local.js";
import type { Mirror } from "#shared/git/mirror.js";
import { localPathOf } from "#shared/git/remote.js";
import { askGit } from "#shared/git/user-checkout.js";
import { type CommitFiles, filesOf } from "#shared/judge/files/changed-files.js";
import { isWithin } from "#shared/sandbox/host-files.js";
import { realPathOf } from "#shared/sandbox/toolchains.js";

/** What a change is judged by. */
export interface Rules {
  config: Config;
  repo: RepoConfig;
  notes: string[];
}

export interface Overrides {
  setup?: string;
  compile?: string;
  test?: string;
}

interface Sides {
  mirror: Mirror;
  base: string;
  candidate: string;
}

/** The config's entry for this repo, or else the commands that `init` would find on the base. */
export async function findRules(sides: Sides, overrides: Overrides): Promise<Rules> {
  const root = sides.mirror.remote.url;
  const notes: string[] = [];
  const base = await filesOf(sides.mirror, sides.base);
  const config = await trustedConfig(sides, base, notes);
  const named = config && (await entryFor(root, config));
  if (config && named) return { config, repo: overridden(named, overrides), notes };
  if (config) notes.push(`${config.path} does not name this repo, so it is not used.`);

  return { config: emptyConfig(), repo: await detectRepo(root, base, overrides), notes };
}

/** A repo's entry as `init` would write it for these files, less the linters and the fence, which nobody has tried yet. */
export async function detectRepo(url: string, files: CommitFiles, overrides: Overrides): Promise<RepoConfig> {
  const found = await detectCommands({ paths: [...files.paths], read: files.read }).catch(
    ifProblem((problem) => {
      if (overrides.test === undefined) throw new Problem(`On the base, ${problem.message}`, "Or give --test.");
      return undefined;
    }),
  );
  const { setup, compile, test, testOne, checks = {}, cache, services, env = {} } = found ?? {};
  const entry = {
    url,
    ...{ setup: setup?.run, compile: compile?.run, test: test?.run, test_one: testOne?.run },
    checks: Object.fromEntries(
      Object.entries(checks).flatMap(([name, { run }]) => (/-(compile|test)$/.test(name) ? [[name, run]] : [])),
    ),
    cache: cache?.value,
    services: services?.value,
    env: Object.fromEntries(Object.entries(env).map(([name, { value }]) => [name, value])),
  };
  return overridden(repoSchema("/").parse(entry), overrides);
}

/** The watched branch, for a checkout that has no usual one. With no base yet, no committed config counts. */
export async function branchInOwnConfig(mirror: Mirror, candidate: string): Promise<string | undefined> {
  const base = await gitLine(mirror, ["mktree"]);
  const config = await trustedConfig({ mirror, base, candidate }, await filesOf(mirror, base), []);
  return config && (await entryFor(mirror.remote.url, config))?.branch;
}

/** An empty command takes one away. */
export function overridden(repo: RepoConfig, { setup, ...commands }: Overrides): RepoConfig {
  const { compile, test, ...others } = repo.checks;
  const first = Object.entries({ compile: commands.compile ?? compile?.run, test: commands.test ?? test?.run });
  const checks = first.flatMap(([name, run]) => (run?.trim() ? [[name, { ...repo.checks[name], run }] as const] : []));
  return {
    ...repo,
    setup: (setup ?? repo.setup)?.trim() || undefined,
    checks: { ...Object.fromEntries(checks), ...others },
  };
}

/** A config inside the checkout counts as the base has it, or if git ignored it before the change. */
async function trustedConfig(sides: Sides, base: CommitFiles, notes: string[]): Promise<Config | undefined> {
  const { mirror } = sides;
  const root = mirror.remote.url;
  const isNamed = Boolean(process.env.NIGHTKEEP_CONFIG);
  const path = isNamed || existsSync(configPath()) ? configPath() : join(root, "nightkeep.toml");
  const candidate = await filesOf(mirror, sides.candidate);
  // A link may lead into the checkout or out of it, so each spelling of the path is looked at.
  const spellings = [path, join(realPathOf(dirname(path)) ?? dirname(path), basename(path)), realPathOf(path) ?? path];
  for (const name of new Set(spellings.filter((each) => isWithin(root, each)).map((each) => relative(root, each)))) {
    const tracked = await base.resolve(name);
    if (tracked && base.paths.has(tracked)) {
      const now = await candidate.read((await candidate.resolve(name)) ?? "");
      if (now !== (await base.read(tracked))) notes.push(`The change edits ${name}, so the base's version is used.`);
      return parseConfig(decodeText(await git(mirror, ["cat-file", "blob", `${sides.base}:${tracked}`]), path), path);
    }
    const isAdded = [...candidate.paths].some((each) => isWithin(each, name) && !base.paths.has(each));
    if (isAdded || (existsSync(path) && (await isNewlyIgnored(root, name, base)))) {
      notes.push(
        `The change adds ${name}, so it is not used. To keep a config of your own there, list it in .git/info/exclude.`,
      );
      return undefined;
    }
  }
  return isNamed || existsSync(path) ? loadConfig(path) : undefined;
}

async function isNewlyIgnored(root: string, name: string, base: CommitFiles): Promise<boolean> {
  const rule = await askGit(root, "-c", "core.quotePath=false", "check-ignore", "--verbose", "--", name);
  const [, file, pattern] = /^"?((?:[^/].*\/)?\.gitignore)"?:\d+:(.*)\t/.exec(rule ?? "") ?? [];
  if (!file) return false;
  const lines = (await base.read(file)).split("\n");
  return !lines.some((line) => line.trim() === pattern?.trim());
}

/** The entry whose url is this checkout, the one that it is a worktree of, or one of its remotes. */
export async function entryFor(root: string, { repos }: Config): Promise<RepoConfig | undefined> {
  const remotes = (await askGit(root, "config", "--get-regexp", String.raw`^remote\..*\.(push)?url$`)) ?? "";
  const gitDir = resolve(root, (await askGit(root, "rev-parse", "--git-common-dir")) ?? ".");
  const urls = [root, gitDir, ...remotes.split("\n").flatMap((line) => /^\S+ (.+)/.exec(line)?.[1] ?? [])];
  return urls.flatMap((url) => repos.filter((repo) => identityOf(repo.url) === identityOf(url, root)))[0];
}

/** The same for all spellings of one repo's address. A relative path goes from `root`. */
export function identityOf(url: string, root = "."): string {
  const { host, names } = locate(url);
  if (host) return [host, ...names].join("/").toLowerCase();
  const path = url.startsWith("file://") ? (localPathOf(url) ?? url) : resolve(root, url);
  return (realPathOf(path) ?? path).replace(/\/\.git$/, "");
}
