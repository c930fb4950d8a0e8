import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { tryProgram } from "#shared/base/program.js";
import { ISOLATED_ENV } from "./local.js";
import { localPathOf, type Remote } from "./remote.js";

/** Where a repo on this machine was cloned from. It has whatever that clone left out. */
export interface Origin extends Remote {
  /** The clone lacks old file contents, as after `--filter`. */
  isPartial: boolean;
  /** The clone lacks old commits, as after `--depth`. */
  isShallow: boolean;
}

const MAX_HOPS = 3;

/** The repo's origin, then that one's own, for as long as they are on this machine. */
export async function originsOf({ name, url }: Remote, hops = MAX_HOPS): Promise<Origin[]> {
  const cwd = localPathOf(url);
  if (!cwd || hops === 0 || !existsSync(cwd)) return [];
  const env = { ...ISOLATED_ENV, GIT_CEILING_DIRECTORIES: resolve(cwd, "..") };
  const ask = async (...args: string[]) => (await tryProgram("git", args, { cwd, env })).stdout.toString();
  const settings = await ask("config", "--get-regexp", String.raw`^remote\..*\.(url|promisor)$`);
  const urls = new Map(Array.from(settings.matchAll(/^remote\.(.+)\.url (.+)$/gm), ([, remote, to]) => [remote, to]));
  const promisor = /^remote\.(.+)\.promisor true$/m.exec(settings)?.[1];
  const found = urls.get(promisor ?? "origin") ?? (urls.size === 1 ? [...urls.values()][0] : undefined);
  if (!found) return [];
  const origin = {
    name,
    url: localPathOf(found) && !found.startsWith("file://") ? resolve(cwd, found) : found,
    isPartial: promisor !== undefined,
    isShallow: (await ask("rev-parse", "--is-shallow-repository")).trim() === "true",
  };
  return [origin, ...(await originsOf(origin, hops - 1))];
}
