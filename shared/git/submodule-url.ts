import { posix } from "node:path";
import { isFileUrl } from "#shared/domain/repo-url.js";
import { localPathOf } from "./remote.js";

const NETWORK_URL = /^(https?|ssh|git|git\+ssh):\/\/|^[\w.@-]+:(?!:|\/\/)/;

/**
 * Where to fetch a submodule whose `.gitmodules` says `declared`. Undefined for a transport that runs programs, and for
 * a folder of this machine that a repo on a server names.
 */
export function submoduleUrl(parent: string, declared: string): string | undefined {
  const url = /^\.\.?\//.test(declared) ? relativeTo(parent, declared) : declared;
  return NETWORK_URL.test(url) || (isOnThisMachine(url) && isOnThisMachine(parent)) ? url : undefined;
}

function isOnThisMachine(url: string): boolean {
  return url.startsWith("file://") ? isFileUrl(url) : localPathOf(url) !== undefined;
}

/** The host stays the parent's, since the parent's credentials go with it. */
function relativeTo(parent: string, relative: string): string {
  const [, origin, host = "", path = ""] = /^(?:([a-z+]+:\/\/[^/]*)|([^/]+:))?(.*)$/s.exec(parent) ?? [];
  return origin ? origin + posix.join("/", path, relative) : host + posix.join(path, relative);
}
