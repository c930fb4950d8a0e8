import { unescape as percentDecode } from "node:querystring";
import { fileURLToPath } from "node:url";

/** Where a repo lives, as git reads its url. */
export interface RepoLocation {
  /** Unset for a local path or a file:// url. */
  host?: string;
  /** `https://example.com:3000`, where the url is a web address. */
  origin?: string;
  /** The folders and the repo's own name, without `.git`. */
  names: string[];
}

const SCP_LIKE = /^(?:[^@/:\s]+@)?(\[[^\]/]+\]|[^@/:\s]+):(?!\/\/)(.*)$/;

/** Whatever starts with a dash counts as a path, so that making it absolute keeps git from taking it for an option. */
export function isLocalPath(url: string): boolean {
  return /^[-.~/]/.test(url) || !(/^[a-z][a-z\d+.-]*:\/\//i.test(url) || SCP_LIKE.test(url));
}

/** False for `file://api`, which names a host, and for a broken percent escape. */
export function isFileUrl(url: string): boolean {
  try {
    return fileURLToPath(url) !== "";
  } catch {
    return false;
  }
}

export function locate(url: string): RepoLocation {
  if (isLocalPath(url)) return { names: namesIn(url) };
  const [, host, path] = SCP_LIKE.exec(url) ?? [];
  if (path !== undefined) return { host, names: namesIn(path) };
  if (!URL.canParse(url)) return { names: [] };
  const { protocol, hostname, origin, pathname } = new URL(url);
  return {
    host: hostname || undefined,
    origin: protocol.startsWith("http") ? origin : undefined,
    names: namesIn(percentDecode(pathname)),
  };
}

function namesIn(path: string): string[] {
  const names = path.split("/").filter((name) => name !== "" && name !== ".git");
  return names.map((name, index) => (index === names.length - 1 ? name.replace(/\.git$/, "") : name));
}
