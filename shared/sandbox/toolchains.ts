import { createHash } from "node:crypto";
import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { allOf, TOOLCHAINS } from "#shared/ecosystems/ecosystems.js";

/** Their programs on PATH are shims, or need the rest of the manager's folder. */
const MANAGERS = TOOLCHAINS.flatMap(({ managers = {} }) => Object.entries(managers)).map(([name, variable]) => ({
  folder: new RegExp(`^.*?/\\.?${name.replaceAll(".", "\\.")}(?=/|$)`),
  variable,
}));
const HOMES = TOOLCHAINS.flatMap(({ homes = {} }) => Object.entries(homes));
const PREFIX_MARKERS = allOf(TOOLCHAINS, "markers");
const LOCATION_VARIABLES = [...allOf(TOOLCHAINS, "locations"), ...MANAGERS.flatMap(({ variable }) => variable ?? [])];
const MAX_LINKS_PER_FOLDER = 500;

export interface Toolchains {
  /** Host paths to mount read-only, where they are. */
  paths: string[];
  /** Locations that the tools would otherwise look for in the home folder. */
  locations: Record<string, string>;
}

export function realPathOf(path: string): string | undefined {
  return unlessUnreadable(() => realpathSync.native(path));
}

/** What the programs in these PATH folders need. `mayMount` refuses folders that hold private files. */
export function findToolchains(
  binFolders: string[],
  env: NodeJS.ProcessEnv,
  home: string,
  mayMount: (path: string) => boolean,
): Toolchains {
  const locations: Record<string, string> = {};
  const managerOf = (bin: string) => MANAGERS.find(({ folder }) => folder.test(bin));
  const widest = (bin: string) =>
    [managerOf(bin)?.folder.exec(bin)?.[0], prefixOf(bin)].find((path) => path && mayMount(path));
  const paths = binFolders.flatMap((bin) => {
    const root = widest(bin);
    const manager = managerOf(bin);
    if (root && manager?.variable && root === manager.folder.exec(bin)?.[0]) locations[manager.variable] ??= root;
    const homes = HOMES.filter(([program]) => existsSync(join(bin, program))).map(([, each]) => each);
    for (const { folder, variable } of homes) if (variable) locations[variable] = join(home, folder);
    const companions = [
      ...homes.flatMap(({ folder, variable }) => (variable ? [] : join(home, folder))),
      // An interpreter's own library, which a virtual environment or a tool installed by pipx or uv links to.
      ...linkedPrograms(bin).flatMap((program) => {
        const owner = packageOf(program) ?? widest(dirname(program));
        const python = owner && realPathOf(join(owner, "bin/python"));
        return [owner ?? program, ...(python ? [widest(dirname(python)) ?? python] : [])];
      }),
    ];
    return [root ?? bin, ...companions];
  });
  for (const name of LOCATION_VARIABLES) if (env[name]?.startsWith("/")) locations[name] = env[name];
  return { paths: [...new Set([...paths, ...Object.values(locations)])].filter(mayMount), locations };
}

function prefixOf(bin: string): string | undefined {
  const prefix = dirname(bin);
  // ~/.local holds the user's data as well as programs.
  if (basename(bin) !== "bin" || basename(prefix) === ".local") return undefined;
  return PREFIX_MARKERS.some((marker) => existsSync(join(prefix, marker))) ? prefix : undefined;
}

function packageOf(program: string): string | undefined {
  return /^.*?\/node_modules(?=\/)/.exec(program)?.[0];
}

/** The executable files outside `bin` that its links lead to. */
function linkedPrograms(bin: string): string[] {
  try {
    return readdirSync(bin, { withFileTypes: true })
      .filter((entry) => entry.isSymbolicLink())
      .slice(0, MAX_LINKS_PER_FOLDER)
      .flatMap((entry) => realPathOf(join(bin, entry.name)) ?? [])
      .filter((target) => dirname(target) !== bin && isProgram(target));
  } catch {
    return [];
  }
}

function isProgram(path: string): boolean {
  const stats = statSync(path);
  return stats.isFile() && (stats.mode & 0o111) !== 0;
}

/** Inside a toolchain's folder: what chooses a version, each version's programs, and the libraries installed for it. */
const TELLING_FOLDERS = ["", "bin", "*/*/bin", "installs/*/*/bin", "lib/*/site-packages", "*/*/lib/*/site-packages"];
const PACKAGE_DATABASES = ["/var/lib/dpkg/status", "/lib/apk/db/installed", "/var/lib/rpm/rpmdb.sqlite"];

/**
 * Changes when a program on PATH, a toolchain or a system package is added, removed or replaced. It goes by names,
 * sizes and times, so machines that run one image agree on it.
 */
export function fingerprintOf(binFolders: string[], toolchainFolders: string[]): string {
  const within = toolchainFolders.flatMap((root) => TELLING_FOLDERS.flatMap((pattern) => expand(root, pattern)));
  const folders = new Set(
    [...binFolders, ...within].flatMap((folder) => (existsSync(folder) && realPathOf(folder)) || []),
  );
  const hash = createHash("sha256");
  for (const path of [...[...folders].flatMap((folder) => expand(folder, "*")), ...PACKAGE_DATABASES]) {
    const stats = unlessUnreadable(() => statSync(path));
    // Shims are written again at every start of a shell.
    if (stats?.isFile() && !path.includes("/shims/")) hash.update(`${path} ${stats.size} ${stats.mtimeMs}\n`);
    else if (stats && /site-packages\/(?!__pycache__)/.test(path)) hash.update(`${path}\n`);
  }
  return hash.digest("hex");
}

/** A star passes over dot files, in which tools keep their own logs and locks. */
function expand(root: string, pattern: string): string[] {
  // Most of these are not there, and asking first is far quicker than an exception.
  const namesIn = (folder: string) => (existsSync(`${folder}/`) && unlessUnreadable(() => readdirSync(folder))) || [];
  const step = (folder: string, part: string) =>
    (part === "*" ? namesIn(folder).filter((name) => !name.startsWith(".")) : [part]).map((name) => join(folder, name));
  return pattern.split("/").reduce((folders, part) => folders.flatMap((folder) => step(folder, part)), [root]);
}

function unlessUnreadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
