import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { expandHome } from "#shared/base/paths.js";
import { allOf, TOOLCHAINS } from "#shared/ecosystems/ecosystems.js";
import { baseEnvironment } from "./environment.js";
import { isWithin } from "./host-files.js";
import { systemFilesKey } from "./system-files.js";
import { findToolchains, fingerprintOf, realPathOf } from "./toolchains.js";
import { type Confinement, foldersAbove, HOME_PATH } from "./workspace-layout.js";

export interface ConfinementSettings {
  mounts: string[];
  memoryBytes: number;
  passEnv: string[];
  env: Record<string, string>;
  /** Hidden wherever they lie, like the home folder. */
  privatePaths: string[];
}

const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];
const SYSTEM_PATH = ["/usr/local/bin", "/usr/bin", "/bin"];

/** The rest of /etc may hold tokens. */
const ETC_FOLDERS = new RegExp(`^(${allOf(TOOLCHAINS, "etc").join("|")})$`);
const CERTIFICATES = ["/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust", "/etc/ca-certificates/extracted"];

/** Looked for at the top of every mounted folder. */
const CREDENTIAL_FILES = [
  ...["credentials", "credentials.toml", ".credentials.json", ".git-credentials", ".netrc", ".pypirc", ".env"],
  ...[".ssh", ".aws", ".gnupg", "auth.json", "auth.toml"],
];

/** Settings that are hidden only when they hold a login. */
const SETTINGS_FILES = allOf(TOOLCHAINS, "settings");
const LOGIN = /_auth|password|token|:\/\/[^\s/]+@/i;

const CACHE_MS = 60_000;
let latest: { key: string; at: number; confinement: Confinement } | undefined;

/** Works out what a sandbox sees of this machine. */
export function confinementFor(settings: ConfinementSettings): Confinement {
  const key = JSON.stringify([settings, process.env.PATH, homedir()]);
  if (latest?.key !== key || performance.now() - latest.at > CACHE_MS)
    latest = { key, at: performance.now(), confinement: survey(settings) };
  return latest.confinement;
}

function survey({ mounts, memoryBytes, passEnv, env, privatePaths }: ConfinementSettings): Confinement {
  const hidden = hiddenPaths(privatePaths);
  const [home = homedir(), ...ownPaths] = hidden;
  const inSystem = (path: string) => SYSTEM.some((folder) => isWithin(folder, path));
  const mayMount = (path: string) => {
    const real = realPathOf(path);
    if (
      real === undefined ||
      inSystem(path) ||
      /^\/(tmp|run|var|etc|home)?$|^\/(proc|sys|dev|workspace)(\/|$)/.test(real)
    )
      return false;
    return !hidden.some((each) => isWithin(real, each)) && !ownPaths.some((each) => isWithin(each, real));
  };
  const asked = mounts.map((path) => resolve(path)).filter((path) => existsSync(path));
  const bins = [...(process.env.PATH ?? "").split(":"), dirname(process.execPath), ...SYSTEM_PATH]
    .filter((entry) => entry.startsWith("/"))
    .map((entry) => resolve(entry))
    // npm and its kin put the programs of the project that started Nightkeep on PATH.
    .filter((entry) => !entry.includes("/node_modules/") || asked.some((path) => isWithin(path, entry)));
  const toolchains = findToolchains(bins.filter(mayMount), process.env, home, mayMount);
  const system = SYSTEM.filter((path) => existsSync(path));
  const links = system.filter((path) => lstatSync(path).isSymbolicLink());
  const etc = readdirSync("/etc").flatMap((name) => (ETC_FOLDERS.test(name) ? `/etc/${name}` : []));
  const wanted = [
    ...system,
    ...etc,
    ...allOf(TOOLCHAINS, "folders"),
    ...CERTIFICATES,
    ...toolchains.paths,
    ...asked,
    process.execPath,
  ];
  const binds = [...new Set(wanted)].filter((path) => existsSync(path) && !links.includes(path));

  const view = new Map<string, "shown" | "masked">();
  const isShown = (path: string): boolean =>
    path !== "/" && (view.has(path) ? view.get(path) === "shown" : isShown(dirname(path)));
  const masks = binds.flatMap((path) => [...hiddenUnder(path, hidden), ...credentialsIn(path)]);
  const args = links.flatMap((path) => ["--symlink", readlinkSync(path), path]);
  const sealing: string[] = [];
  // Outer paths first, so that a toolchain inside a masked home shows again.
  for (const path of [...new Set([...binds, ...masks])].sort((a, b) => a.length - b.length)) {
    const masked = masks.includes(path);
    if (masked !== isShown(path) || links.some((link) => isWithin(link, path))) continue;
    view.set(path, masked ? "masked" : "shown");
    if (!masked) args.push(...foldersAbove([path]), "--ro-bind-try", path, path);
    else if (!statSync(path).isDirectory()) args.push("--dev-bind", "/dev/null", path);
    else {
      args.push("--size", "65536", "--tmpfs", path);
      sealing.push("--remount-ro", path);
    }
  }
  const isVisible = (path: string) => inSystem(path) || isShown(path);
  return {
    mountArgs: [...args, ...sealing],
    homeMounts: binds
      .filter((path) => view.has(path) && isWithin(HOME_PATH, path))
      .map((path) => ({ source: path, target: path })),
    env: {
      ...baseEnvironment(),
      ...Object.fromEntries(Object.entries(toolchains.locations).filter(([, path]) => isVisible(path))),
      // Setup can install a missing tool into the last of these.
      PATH: [...new Set([...bins.filter(isVisible), `${HOME_PATH}/.local/bin`])].join(":"),
      ...env,
    },
    passEnv,
    memoryBytes,
    toolchains: [...new Set([...toolchains.paths, ...asked])],
  };
}

/** The home folder, then Nightkeep's own files. */
function hiddenPaths(privatePaths: string[]): string[] {
  const configs = [process.env.NIGHTKEEP_CONFIG, "nightkeep.toml", ...privatePaths].flatMap((path) =>
    path?.endsWith(".toml") ? [path, join(dirname(path), ".env")] : (path ?? []),
  );
  const own = [...configs, process.env.NIGHTKEEP_DATA, process.env.NATS_CREDS];
  const home = realPathOf(homedir());
  // A system account's home may be a folder that every sandbox needs.
  const isReal = home !== undefined && !/^\/(usr(\/s?bin)?|s?bin)?$/.test(home);
  return [isReal ? home : "/nonexistent", ...own.flatMap((path) => (path && realPathOf(expandHome(path))) || [])];
}

/** Where the hidden paths would appear if `mounted` were shown whole. */
function hiddenUnder(mounted: string, hidden: string[]): string[] {
  const real = realPathOf(mounted) ?? mounted;
  return hidden.filter((path) => isWithin(real, path)).map((path) => join(mounted, path.slice(real.length)));
}

function credentialsIn(folder: string): string[] {
  const present = (names: string[]) =>
    names
      .map((name) => join(folder, name))
      .filter((path) => realPathOf(path) === join(realPathOf(folder) ?? "", path.slice(folder.length)));
  return [...present(CREDENTIAL_FILES), ...present(SETTINGS_FILES).filter(holdsLogin)];
}

function holdsLogin(path: string): boolean {
  try {
    return LOGIN.test(readFileSync(path, "utf8").replace(/<!--[\s\S]*?-->/g, ""));
  } catch {
    return false;
  }
}

/** All of this machine that decides what a command does, read afresh. Stored results and setups go by it. */
export function machineKey({ env, mountArgs, passEnv, toolchains }: Confinement): unknown[] {
  const programs = fingerprintOf(env.PATH?.split(":") ?? [], toolchains);
  return [env, mountArgs, passEnv, programs, systemFilesKey(), process.arch];
}
