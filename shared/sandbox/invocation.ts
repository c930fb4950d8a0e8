import { lchown, lstat, stat, writeFile } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { hostPath } from "#shared/base/program.js";
import { shellWord } from "#shared/domain/command.js";
import type { Tier } from "#shared/domain/plan.js";
import { networkAccess } from "./environment.js";
import { isWithin, makeFolderWithin } from "./host-files.js";
import { LIMITS } from "./result.js";
import { serviceVariables, withServices } from "./services.js";
import { SYSTEM_FILE_ARGS } from "./system-files.js";
import { grantWayToSandbox, isRoot, sandboxGid, sandboxUid } from "./user.js";
import {
  foldersAbove,
  HOME_PATH,
  layoutOf,
  type Mount,
  OBJECTS_PATH,
  TEMPORARY_FOLDERS,
  WORKTREE_PATH,
  type Workspace,
} from "./workspace-layout.js";

export interface Command {
  argv: string[];
  tier: Tier;
  /** Relative to the worktree. */
  workdir?: string | undefined;
  env?: Record<string, string> | undefined;
  /** A writable source is handed to the sandbox's user; for a read-only one, see `grantToSandbox`. */
  mounts?: Mount[] | undefined;
  /** Starts the repo's services first, unless the command has the host's network. It fails with a `required` one. */
  services?: "required" | "wanted" | undefined;
  /** For an external command: it gets `pass_env`, but a network of its own. */
  isFenced?: boolean | undefined;
}

/** bubblewrap reports its first process on this descriptor. */
export const INFO_FD = 3;
/** One byte arrives here when the sandbox stands, just before the command starts. */
export const STARTED_FD = 4;

/** Process 1. When it ends, the kernel ends every other process in the sandbox before bubblewrap exits. */
const INIT = `PATH=/usr/bin:/bin:/usr/sbin:/sbin:$PATH; "$@"; exit $?`;

/** Runs without privileges. Only here does the command's environment apply, so LD_PRELOAD never reaches root. */
const LAUNCH = `printf . >&${STARTED_FD}; exec ${STARTED_FD}>&-
echo 500 2>/dev/null >/proc/self/oom_score_adj
umask 022
cd -- "$1" 2>/dev/null || { echo "nightkeep: the workdir $1 is not a folder" >&2; exit 126; }
shift; eval "unset NIGHTKEEP_EXPORTS OLDPWD; $NIGHTKEEP_EXPORTS"
command -v -- "$1" >/dev/null || { printf '%s: command not found\\n' "$1" >&2; exit 127; }
exec "$@"`;

// A user namespace would map the sandbox's user to the host's root, so root changes user instead.
const AS_ROOT = ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_SETPCAP"];
const DROP_ROOT = [
  ...["setpriv", `--reuid=${sandboxUid}`, `--regid=${sandboxGid}`, "--clear-groups"],
  ...["--inh-caps=-all", "--ambient-caps=-all", "--bounding-set=-all", "--no-new-privs", "--"],
];

/** What starts bubblewrap for one command. Values go by environment, since arguments show in `ps`. */
export async function invocationOf(workspace: Workspace, command: Command) {
  const { confinement } = workspace;
  const { dir, home, sandboxGit, etc } = layoutOf(workspace.root);
  const network = command.tier === "external" ? networkAccess(confinement.passEnv) : undefined;
  const mounts = [...(network?.mounts ?? []), ...(command.mounts ?? [])];
  for (const mount of [...confinement.homeMounts, ...mounts]) await prepareMount(workspace, mount);
  const workdir = posix.resolve(WORKTREE_PATH, command.workdir ?? ".");
  if (!isWithin(WORKTREE_PATH, workdir)) throw new Error(`the workdir ${command.workdir} is outside the worktree`);
  if (command.argv.length === 0) throw new Error("the command is empty");

  const services = (command.services && !network && confinement.services) || [];
  const argv =
    command.services && services.length > 0 ? withServices(command.argv, services, command.services) : command.argv;
  const tmpfs = (path: string) => ["--perms", "1777", "--size", String(confinement.memoryBytes), "--tmpfs", path];
  const bind = ({ source, target, writable }: Mount) => [writable ? "--bind" : "--ro-bind", source, target];
  const args = [
    ...["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--hostname", "nightkeep"],
    ...(network && !command.isFenced ? [] : ["--unshare-net"]),
    ...["--cap-drop", "ALL", ...(isRoot ? AS_ROOT : ["--unshare-user"])],
    ...["--die-with-parent", "--new-session", "--as-pid-1", "--info-fd", String(INFO_FD), "--chdir", "/"],
    ...["--proc", "/proc", "--dev", "/dev", ...foldersAbove(TEMPORARY_FOLDERS), ...TEMPORARY_FOLDERS.flatMap(tmpfs)],
    ...SYSTEM_FILE_ARGS,
    ...bind({ source: etc, target: "/etc", writable: true }),
    ...foldersAbove([HOME_PATH, OBJECTS_PATH]),
    ...bind({ source: home, target: HOME_PATH, writable: true }),
    ...confinement.mountArgs,
    ...bind({ source: dir, target: WORKTREE_PATH, writable: command.tier !== "read" }),
    ...bind({ source: sandboxGit, target: `${WORKTREE_PATH}/.git`, writable: command.tier !== "read" }),
    ...bind({ source: join(workspace.gitDir, "objects"), target: OBJECTS_PATH }),
    ...foldersAbove(mounts.map(({ target }) => target)),
    ...mounts.flatMap(bind),
    ...["--remount-ro", "/etc", "--remount-ro", "/dev", "--remount-ro", "/"],
    ...["--", "/bin/sh", "-c", INIT, "sh", ...(isRoot ? DROP_ROOT : [])],
    ...["/bin/sh", "-c", resourceLimits(confinement.memoryBytes) + LAUNCH, "sh", workdir, ...argv],
  ];
  const exports = exportsOf({
    ...serviceVariables(confinement.services ?? []),
    ...confinement.env,
    ...network?.env,
    ...command.env,
  });
  const [program = "bwrap", ...rest] = [...(workspace.overlay?.enter ?? []), "bwrap", ...args];
  return { program, args: rest, env: { PATH: hostPath(), NIGHTKEEP_EXPORTS: exports } };
}

/**
 * Backstops above what the watchdog allows. The data limit counts memory that is reserved and never used. Where the
 * host's own limit is lower, that stays. Shells differ in their flag for processes.
 */
function resourceLimits(memoryBytes: number): string {
  const dataKib = Math.ceil((2 * memoryBytes + 4 * 2 ** 30) / 1024);
  const processes = LIMITS.threads + 1024;
  return `{ ulimit -c 0; ulimit -f ${LIMITS.fileBytes / 512}; ulimit -d ${dataKib}
ulimit -u ${processes} || ulimit -p ${processes}; } 2>/dev/null\n`;
}

function exportsOf(env: Record<string, string>): string {
  return Object.entries(env)
    .filter(([name]) => /^[A-Za-z_]\w*$/.test(name))
    .map(([name, value]) => `export ${name}=${shellWord(value)}`)
    .join("\n");
}

/** bubblewrap makes a missing mount point itself, and would follow a link that an earlier command left in its place. */
async function prepareMount(workspace: Workspace, { source, target, writable }: Mount): Promise<void> {
  if (writable && isRoot) await lchown(source, sandboxUid, sandboxGid);
  if (isWithin(WORKTREE_PATH, target)) throw new Error(`${target} is in the worktree, where nothing is mounted`);
  if (!isWithin(HOME_PATH, target)) return;
  const path = posix.relative(HOME_PATH, target);
  const point = join(workspace.home, path);
  const isFolder = (await stat(source)).isDirectory();
  const before = await lstat(point).catch(() => undefined);
  if (before?.isSymbolicLink() || !(await makeFolderWithin(workspace.home, isFolder ? path : dirname(path))))
    throw new Error(`a link or a file is in the way of the mount point ${target}`);
  if (before) return;
  if (!isFolder) await writeFile(point, "", { flag: "wx" });
  await grantWayToSandbox(workspace.home, path);
}
