import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";

/** Managers whose programs on PATH are shims, or need the rest of the manager's folder. */
const MANAGER =
  /^.*?\/(\.?(pyenv|rbenv|nodenv|goenv|jenv|plenv|asdf|volta|rvm|ghcup|linuxbrew)|\.local\/share\/(mise|pnpm))(?=\/|$)/;

/** One of these beside `bin` marks a folder as an installed toolchain, and not as someone's project. */
const PREFIX_MARKERS = [
  ...["include/node", "lib/node_modules", "pyvenv.cfg", "conda-meta", "lib/rustlib", "lib/ruby", "lib/erlang"],
  ...["lib/jvm.cfg", "pkg/tool", "bin/m2.conf", "init.d/readme.txt", "bin/python3-config", "lib/gcc", "lib/clang"],
];

/** Variables that locate a toolchain. Each is handed on only when the sandbox can see the folder that it names. */
export const LOCATION_VARIABLES = [
  ...["RUSTUP_HOME", "PYENV_ROOT", "RBENV_ROOT", "NODENV_ROOT", "GOENV_ROOT", "ASDF_DIR", "ASDF_DATA_DIR"],
  ...["MISE_DATA_DIR", "VOLTA_HOME", "JAVA_HOME", "GOROOT", "DOTNET_ROOT", "PLAYWRIGHT_BROWSERS_PATH"],
];

const MANAGER_VARIABLES: Record<string, string> = {
  pyenv: "PYENV_ROOT",
  rbenv: "RBENV_ROOT",
  nodenv: "NODENV_ROOT",
  goenv: "GOENV_ROOT",
  asdf: "ASDF_DATA_DIR",
  mise: "MISE_DATA_DIR",
  volta: "VOLTA_HOME",
};

const MAX_LINKS_PER_FOLDER = 500;

export interface Toolchains {
  /** Host paths to mount read-only, where they are. */
  paths: string[];
  /** Locations that the tools would otherwise look for in the home folder. */
  locations: Record<string, string>;
}

export function realPathOf(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

/** What the programs in these PATH folders need. `mayMount` refuses folders that hold private files. */
export function findToolchains(
  binFolders: string[],
  env: NodeJS.ProcessEnv,
  home: string,
  mayMount: (path: string) => boolean,
): Toolchains {
  const locations: Record<string, string> = {};
  const widest = (bin: string) => [MANAGER.exec(bin)?.[0], prefixOf(bin)].find((path) => path && mayMount(path));
  const paths = binFolders.flatMap((bin) => {
    const root = widest(bin);
    const variable = root && MANAGER_VARIABLES[basename(root).replace(/^\./, "")];
    if (variable) locations[variable] ??= root;
    if (existsSync(join(bin, "rustup"))) locations.RUSTUP_HOME = join(home, ".rustup");
    const companions = [
      ...(existsSync(join(bin, "uv")) ? [join(home, ".local/share/uv/python")] : []),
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
  return { paths: [...paths, ...Object.values(locations)].filter(mayMount), locations };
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
