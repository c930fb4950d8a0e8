import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import { chmodSync, copyFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { makeRepo } from "../../support/repo.js";
import { cleanEnv, scratch, writeFiles } from "../../support/scratch.js";

const IS_ROOT = process.getuid() === 0;
const ORDINARY_ID = 64_321;

/** Only root can test as both. */
export const USERS = IS_ROOT ? ["root", "an ordinary user"] : ["an ordinary user"];

let programs;

/** The checkout and Node may lie under a private home, so both are put where any user can run them. */
export function installDriver() {
  beforeAll(async () => {
    programs = { dir: mkdtempSync(join(tmpdir(), "nk-driver-")), node: process.execPath };
    chmodSync(programs.dir, 0o755);
    await build({
      entryPoints: [join(import.meta.dirname, "driver.ts")],
      outfile: join(programs.dir, "driver.mjs"),
      bundle: true,
      format: "esm",
      platform: "node",
      banner: { js: 'import { createRequire as $req } from "node:module"; const require = $req(import.meta.url);' },
    });
    if (!IS_ROOT || process.execPath.startsWith("/usr/")) return;
    programs.node = join(programs.dir, "node");
    copyFileSync(process.execPath, programs.node);
  });
  afterAll(() => rmSync(programs.dir, { recursive: true }));
}

/** A user with a private home that holds Nightkeep's config and data, a repo, and a process that acts for them. */
export function machine(
  user,
  files = { "a.txt": "one\n" },
  { homeFiles = {}, env = () => ({}), prepare = () => {}, diskBytes = undefined, overlays = true } = {},
) {
  const top = scratch();
  chmodSync(top, 0o755);
  const home = join(top, "home");
  mkdirSync(home, { mode: 0o700 });
  writeFiles(home, { ".gitconfig": "[safe]\ndirectory = *\n", "nightkeep.toml": "# private\n", ...homeFiles });
  prepare(home);
  const repo = makeRepo(files, { parent: top });
  const ids = IS_ROOT && user !== "root" ? { uid: ORDINARY_ID, gid: ORDINARY_ID } : {};
  if (ids.uid) execFileSync("chown", ["-Rh", `${ids.uid}:${ids.gid}`, home]);
  const folders = { dataDir: join(home, "data/executor"), cacheDir: join(home, "data/cache") };

  // With `diskBytes`, the process finds its data on a file system of that size, which only it sees.
  const smallDisk = ["--dev-bind", "/", "/", "--size", `${diskBytes}`, "--tmpfs", join(home, "data")];

  function startProcess() {
    const child = fork(join(programs.dir, "driver.mjs"), {
      ...ids,
      cwd: home,
      execPath: diskBytes ? "bwrap" : programs.node,
      execArgv: diskBytes ? ["--die-with-parent", ...smallDisk, programs.node] : [],
      serialization: "advanced",
      env: cleanEnv(home, env(home)),
    });
    const exited = once(child, "exit");
    const kill = () => child.kill("SIGKILL") && exited;
    onTestFinished(kill);
    const pending = [];
    child.on("message", ({ id, value, error }) =>
      error ? pending[id].reject(new Error(error)) : pending[id].resolve(value),
    );
    const call = (name, ...args) =>
      new Promise((resolve, reject) => child.send({ id: pending.push({ resolve, reject }) - 1, name, args }));

    const requestOf = ({ sandbox, commit, setupCommit, ...settings } = {}) => ({
      ...folders,
      ...(setupCommit && { setupCommit }),
      commit,
      remote: { name: repo.name, url: repo.url },
      repo: { cache: [], env: {}, checks: {}, timeoutMs: 150_000, ...settings },
      sandbox: { mounts: [], memoryBytes: 2 ** 31, passEnv: [], overlays, ...sandbox },
    });
    const tryOpen = (settings) => call("open", requestOf(settings));
    const check = (run) => call("check", requestOf(), run);

    async function open(settings) {
      const opened = await tryOpen(settings);
      if (!opened.ok) throw new Error(opened.reason);
      return use(opened.workspace);
    }

    function use(workspace) {
      const run = (argv, more) => call("run", workspace, { argv, tier: "execute", timeoutMs: 150_000, ...more });
      const sh = (script, more) => run(["sh", "-c", script], more);
      const changes = async () =>
        call("changesBetween", workspace, workspace.commit, await call("snapshot", workspace));
      return { workspace, run, sh, changes, out: async (script, more) => (await sh(script, more)).output };
    }
    return { call, kill, tryOpen, open, use, check };
  }
  return { top, home, repo, ...folders, startProcess, ...startProcess() };
}

/** The living processes on this machine whose command line is exactly `argv`. */
export function processesRunning(...argv) {
  return readdirSync("/proc").filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `${argv.join("\0")}\0`;
    } catch {
      return false;
    }
  });
}
