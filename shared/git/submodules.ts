import { Problem } from "#shared/base/problem.js";
import { SUBMODULE_MODE } from "#shared/domain/change.js";
import { entriesAt } from "./files.js";
import { type GitStore, records, tryGit } from "./local.js";
import { fetchCommit } from "./mirror.js";
import { originsOf } from "./origin.js";
import type { Remote } from "./remote.js";
import { submoduleUrl } from "./submodule-url.js";

export interface Submodule {
  path: string;
  commit: string;
  remote: Remote;
}

const MAX_DEPTH = 5;

/**
 * Fetches the submodules of `commit` into the mirror and lists them, outer ones first. Their addresses are read from
 * `trusted`, so a candidate cannot make the host contact a server of its choosing.
 */
export async function fetchSubmodules(
  store: GitStore,
  remote: Remote,
  { commit, trusted, signal, depth = 0 }: { commit: string; trusted: string; signal?: AbortSignal; depth?: number },
): Promise<Submodule[]> {
  const links = (await entriesAt(store, commit)).filter(({ mode }) => mode === SUBMODULE_MODE);
  if (links.length === 0) return [];
  const urls = await declaredUrls(store, trusted);
  // As in git, a relative address starts from where the repo was cloned.
  const parent = (await originsOf(remote)).at(-1) ?? remote;
  const found: Submodule[] = [];
  for (const { path, id } of links) {
    const declared = urls.get(path);
    if (declared === undefined) continue;
    if (depth === MAX_DEPTH)
      throw new Problem(`Submodules nest more than ${MAX_DEPTH} deep.`, "Set `update = none` on one in .gitmodules.");
    const name = `${remote.name}/${path}`;
    const url = submoduleUrl((declared.startsWith(".") ? parent : remote).url, declared);
    if (!url) throw new Problem(`Submodule "${name}" has an address that is not fetched.`, "Use an https or ssh url.");
    const own = { name, url, aside: remote.aside };
    await fetchCommit(store, own, id, signal);
    const inner = await fetchSubmodules(store, own, { commit: id, trusted: id, signal, depth: depth + 1 });
    found.push({ path, commit: id, remote: own }, ...inner.map((each) => ({ ...each, path: `${path}/${each.path}` })));
  }
  return found;
}

/** Each submodule's url by its path, but for those that ask not to be checked out. */
async function declaredUrls(store: GitStore, commit: string): Promise<Map<string, string | undefined>> {
  const { stdout } = await tryGit(store, [
    "config",
    "-z",
    "--no-includes",
    "--list",
    "--blob",
    `${commit}:.gitmodules`,
  ]);
  const settings = new Map(records(stdout).map((entry) => [entry.split("\n")[0] ?? "", entry.split("\n")[1] ?? ""]));
  const urls = new Map<string, string | undefined>();
  for (const [key, path] of settings) {
    const section = /^(submodule\..+)\.path$/.exec(key)?.[1];
    if (section && settings.get(`${section}.update`) !== "none") urls.set(path, settings.get(`${section}.url`));
  }
  return urls;
}
