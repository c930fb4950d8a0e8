import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { promisify } from "node:util";
import { expandHome } from "#shared/base/paths.js";
import { messageOf, Problem } from "#shared/base/problem.js";

export interface NatsProgram {
  path: string;
  /** Servers before 2.10 refuse a config that names `sync_interval`. */
  canSyncAlways: boolean;
}

const REMEDY =
  "Install it (Debian and Ubuntu: `sudo apt-get install nats-server`), or set NATS_URL to a running server.";

/** `NIGHTKEEP_NATS_SERVER`, or else the one on `PATH` or in `/usr/sbin`, where Debian puts it. */
export async function findNatsProgram(env: NodeJS.ProcessEnv): Promise<NatsProgram> {
  const folders = [...(env.PATH ?? "").split(delimiter).filter(Boolean), "/usr/sbin"];
  // The server is started in another folder.
  const named = env.NIGHTKEEP_NATS_SERVER && resolve(expandHome(env.NIGHTKEEP_NATS_SERVER));
  const path = (named ? [named] : folders.map((folder) => join(folder, "nats-server"))).find(existsSync);
  if (!path) throw new Problem(`nats-server is not installed${named ? ` at ${named}` : ""}.`, REMEDY);
  const { stdout } = await promisify(execFile)(path, ["--version"]).catch((error) => {
    throw new Problem(`Cannot run ${path} (${messageOf(error).trim()}).`, REMEDY);
  });
  const [major = 0, minor = 0, patch = 0] = (/\d+\.\d+\.\d+/.exec(stdout)?.[0] ?? "").split(".").map(Number);
  const version = major * 1e6 + minor * 1e3 + patch;
  if (version < 2_009_010) throw new Problem(`${path} is older than 2.9.10 (${stdout.trim()}).`, REMEDY);
  return { path, canSyncAlways: version >= 2_010_000 };
}
