import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { expandHome } from "#shared/base/paths.js";
import { Problem } from "#shared/base/problem.js";
import type { Config, RepoConfig } from "#shared/config/config.js";
import { configPath, emptyConfig, loadConfig } from "#shared/config/load.js";
import { named } from "#shared/config/lookup.js";
import { repoSchema } from "#shared/config/repo-schema.js";
import { isLocalPath } from "#shared/domain/repo-url.js";
import { askGit } from "#shared/git/user-checkout.js";
import { findCheckout } from "../verify/commits.js";
import { entryFor } from "../verify/settings.js";

/** The repo to rehearse on, and the config that gives the agent and the limits. */
export interface Subject {
  config: Config;
  repo: RepoConfig;
  /** The config names it. Otherwise each past commit's commands are found as `init` finds them. */
  isConfigured: boolean;
}

/** `where` is a path, a url or a name in the config. By default it is this checkout, or else the config's only repo. */
export async function findSubject(where: string | undefined): Promise<Subject> {
  const path = resolve(expandHome(where ?? "."));
  const isCheckout = existsSync(path) && (await askGit(path, "rev-parse", "--git-dir")) !== undefined;
  const root = isCheckout ? await findCheckout(path) : undefined;
  const file = [configPath(), ...(root ? [join(root, "nightkeep.toml")] : [])].find((each) => existsSync(each));
  const config = file || process.env.NIGHTKEEP_CONFIG ? loadConfig(file) : emptyConfig();
  const only = config.repos.length === 1 ? config.repos[0] : undefined;
  const byName =
    where === undefined ? only : (named(config.repos, where) ?? config.repos.find(({ url }) => url === where));
  const entry = root ? await entryFor(root, config) : byName;
  if (entry) return { config, repo: entry, isConfigured: true };
  const url = root ?? (where && !isLocalPath(where) ? where : undefined);
  const repo = url && repoSchema("/").safeParse({ url }).data;
  if (repo) return { config, repo, isConfigured: false };
  throw new Problem(
    `${where ?? path} is not a git repository.`,
    "Give a checkout, a url, or the name of a repo in the config.",
  );
}
