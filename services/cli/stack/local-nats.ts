// A data folder has at most one nats-server, which lives exactly as long as some process uses it. Two kernel locks
// see to that, however a process dies: the server holds `server.lock`, and each user holds a share of `users.lock`.

import { execFile, spawn } from "node:child_process";
import { closeSync, existsSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { promisify } from "node:util";
import { type FileLock, lockDescriptor, lockFile } from "#shared/base/file-lock.js";
import { expandHome } from "#shared/base/paths.js";
import { patient } from "#shared/base/patience.js";
import { messageOf, Problem } from "#shared/base/problem.js";
import { pause } from "#shared/base/wakeup.js";
import { ensureFolder } from "#shared/runtime/data-folder.js";
import { chooseAddress, isAnswering, type NatsAddress, natsVariables, readAddress } from "./nats-address.js";

export type LocalNats = Awaited<ReturnType<typeof useLocalNats>>;

const PATIENCE_MS = patient(120_000);
const STOP_MS = patient(8000);
const FROZEN_MS = patient(15_000);
const LOOK_AGAIN_MS = 15;
/** By default Go lets its heap double, and keeps most of that long after a burst of work. */
const GO_SETTINGS = { GOGC: "25" };

/** The janitor gets `users.lock` only if every user dies without leaving. It then ends the server, and dies with it. */
const LAUNCH = `
setpriv --pdeathsig KILL flock --no-fork users.lock sh -c "kill $$; exec sleep infinity" 3>&- &
exec "$0" --config server.conf`;

function serverConfig(address: NatsAddress, canSyncAlways: boolean): string {
  return [
    `server_name: "${address.name}"`,
    `listen: "127.0.0.1:${address.port}"`,
    `authorization { token: "${address.token}", timeout: 30 }`,
    `pid_file: "server.pid"`,
    // By default the limit goes by the room that is free at the start, and may be less than is stored already.
    `jetstream { store_dir: ".", max_file_store: 1024GB${canSyncAlways ? ", sync_interval: always" : ""} }`,
  ].join("\n");
}

async function launch(
  folder: string,
  serverLock: FileLock,
  env: NodeJS.ProcessEnv,
  signal?: AbortSignal,
): Promise<NatsAddress> {
  const program = await findNatsProgram(env);
  const address = await chooseAddress(folder);
  writeFileSync(join(folder, "server.conf"), serverConfig(address, program.canSyncAlways), { mode: 0o600 });
  const logFile = join(folder, "server.log");
  const logFd = openSync(logFile, "w", 0o600);
  const server = spawn("/bin/sh", ["-c", LAUNCH, program.path], {
    cwd: folder,
    env: { PATH: env.PATH, ...GO_SETTINGS },
    stdio: ["ignore", logFd, logFd, serverLock.fd],
    detached: true,
  });
  server.unref();
  closeSync(logFd);
  const deadline = performance.now() + PATIENCE_MS;
  while (!(await isAnswering(address))) {
    if (server.exitCode !== null || server.signalCode !== null || performance.now() > deadline || signal?.aborted) {
      server.kill("SIGKILL");
      signal?.throwIfAborted();
      const lastWords = readFileSync(logFile, "utf8").trim().split("\n").at(-1);
      throw new Problem(
        `nats-server did not start (${lastWords}).`,
        `See ${logFile}, and check that the disk has room.`,
      );
    }
    await pause(LOOK_AGAIN_MS);
  }
  return address;
}

async function ensureServer(folder: string, env: NodeJS.ProcessEnv, signal?: AbortSignal) {
  for (const deadline = performance.now() + PATIENCE_MS; performance.now() < deadline; await pause(LOOK_AGAIN_MS)) {
    signal?.throwIfAborted();
    const stored = readAddress(folder);
    if (stored && (await isAnswering(stored))) return { address: stored, wasStarted: false };
    const lock = await lockFile(join(folder, "server.lock"));
    if (lock) return { address: await launch(folder, lock, env, signal).finally(lock.release), wasStarted: true };
  }
  throw new Problem(
    `The nats-server that holds ${folder} does not answer.`,
    "End it (see server.pid there), or set NATS_URL.",
  );
}

async function hasEnded(folder: string, waitMs: number, signal?: AbortSignal): Promise<boolean> {
  const lock = await lockFile(join(folder, "server.lock"), { waitMs, signal });
  lock?.release();
  return lock !== undefined;
}

async function stopServer(folder: string): Promise<void> {
  // While the lock is held its holder lives, so the pid is nobody else's.
  if (await hasEnded(folder, 0)) return;
  const pid = Number(readFileSync(join(folder, "server.pid"), "utf8"));
  // Without a pid, the signal would go to this process's own group.
  if (!(pid > 0)) return;
  process.kill(pid, "SIGTERM");
  if (await hasEnded(folder, STOP_MS)) return;
  process.kill(pid, "SIGKILL");
  await hasEnded(folder, STOP_MS);
}

/** Joins the users of the data folder's own nats-server, and starts it if there is none. */
export async function useLocalNats(root: string, env: NodeJS.ProcessEnv = process.env) {
  const folder = ensureFolder(root, "nats");
  const share = await lockFile(join(folder, "users.lock"), { shared: true, waitMs: PATIENCE_MS });
  if (!share)
    throw new Problem(`The nats-server that holds ${folder} does not stop.`, "End it (see server.pid there).");
  const { address } = await ensureServer(folder, env).catch((error) => {
    share.release();
    throw error;
  });
  return {
    variables: natsVariables(address),
    /** Resolves when the server has ended, after `waitMs`, or on abort. */
    async untilEnded(waitMs: number, signal: AbortSignal) {
      await hasEnded(folder, waitMs, signal).catch((error) => signal.aborted || Promise.reject(error));
    },
    /** Whether the server runs and has long given no greeting. False on abort. */
    async isFrozen(signal: AbortSignal) {
      for (const deadline = performance.now() + FROZEN_MS; !signal.aborted; await pause(LOOK_AGAIN_MS, signal)) {
        if ((await isAnswering(address)) || (await hasEnded(folder, 0))) break;
        if (performance.now() > deadline) return true;
      }
      return false;
    },
    end: () => stopServer(folder),
    /** Starts the server again if it has died. Says whether it had to. */
    async revive(signal: AbortSignal) {
      const now = await ensureServer(folder, env, signal);
      if (now.address.port === address.port) return now.wasStarted;
      throw new Problem(`Another program took port ${address.port} while nats-server was down.`, "Start again.");
    },
    /** The last user to leave stops the server, and waits for it. */
    async leave() {
      if (await lockDescriptor(share.fd)) await stopServer(folder);
      share.release();
    },
  };
}

const REMEDY =
  "Install it (Debian and Ubuntu: `sudo apt-get install nats-server`), or set NATS_URL to a running server.";

/** `NIGHTKEEP_NATS_SERVER`, or else the one on `PATH` or in `/usr/sbin`, where Debian puts it. */
export async function findNatsProgram(env: NodeJS.ProcessEnv) {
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
  // Servers before 2.10 refuse a config that names `sync_interval`.
  return { path, canSyncAlways: version >= 2_010_000 };
}
