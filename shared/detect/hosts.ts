import { posix } from "node:path";
import { allowsHost } from "#shared/config/setup-hosts.js";
import type { FoundProject } from "./projects.js";

const MAX_FILES_READ = 30;
const MAX_HOSTS = 10;
/** A repo must not be able to open this machine, or an address of its network, to its own setup. */
const IS_NAMED_HOST = /^(?!.*\.(localhost|local|internal)$)([a-z\d-]+\.)+[a-z]{2,}$/;

/** The entries of `setup_hosts` that these projects need beside the registries, each with the file that shows it. */
export async function hostsOf(projects: FoundProject[]): Promise<Map<string, string>> {
  const hosts = new Map<string, string>();
  for (const { folder, project, ecosystem, recipe } of projects) {
    for (const host of recipe.hosts ?? []) hosts.set(host, posix.join(folder, recipe.manifest));
    const { file, address } = ecosystem?.downloads ?? {};
    if (!file || !address) continue;
    for (const path of project.paths
      .filter((each) => file.test(each))
      .sort()
      .slice(0, MAX_FILES_READ)) {
      for (const { groups } of (await project.read(path)).matchAll(address)) {
        const url = URL.parse(groups?.github ? "https://github.com" : (groups?.url ?? "").trim());
        if (!url || !/^https?:$/.test(url.protocol) || !IS_NAMED_HOST.test(url.hostname)) continue;
        const allows = (entries: string[]) => allowsHost(entries, url.hostname, Number(url.port || 443));
        if (allows(["registries", ...hosts.keys()]) || hosts.size >= MAX_HOSTS) continue;
        hosts.set(allows(["github"]) ? "github" : url.host, posix.join(folder, path));
      }
    }
  }
  return hosts;
}
