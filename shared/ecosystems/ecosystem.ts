import type { Project, Recipe } from "./recipe.js";
import type { Section } from "./sections.js";

/**
 * All that Nightkeep knows of one language and its tools. Only the name is required. Lists of names and of globs are
 * written as text, with spaces between them, and a glob matches in any folder.
 */
export interface Ecosystem {
  name: string;
  /** In a repo of several, the lowest that has tests gives `compile` and `test`. */
  rank?: number;
  /** The commands for a folder that holds such a project. `found` has those of the lower ranks. */
  detect?(project: Project, found: Recipe[]): Promise<Recipe | undefined>;
  /** How CI installs such a project's dependencies, and how it runs its tests. */
  ci?: { installs: RegExp; tests: RegExp };
  /** Where a project says that it downloads from. The groups of `address` are `url`, or `github` for a shorthand. */
  downloads?: { file: RegExp; address: RegExp };
  /** What a plan's steps may run without approval, unless `sandbox.allow` is set. */
  programs?: string;

  /** Files that decide what gets installed, in any letter case. */
  manifests?: string;
  /** By file name, the manifests that also hold other things, so that each part can be judged apart. */
  manifestFormats?: Record<string, ManifestFormat>;
  /** Tests, and what they read. */
  tests?: string;
  /** What sets up a runner, compiler or linter, and what one of them loads without being asked. */
  checkConfig?: string;
  /** The names of checks that compile or lint. */
  linters?: string;
  /** A tool that runs commands which a file gives by name, as `npm run` does. */
  scripts?: { calledBy: RegExp; file: RegExp; read(text: string): [name: string, command: string][] };
  /** Programs that run the file which they are given, and ones that run the command which follows them. */
  interpreters?: RegExp;
  wrappers?: string;

  runners?: Runner[];
  failures?: FailureFormat;
  /** Shell that runs before each check, and asks the runners to name their passing tests. */
  askForNames?: string;
  /** From a test's name as its runner reports it, what `test_one` takes to select it. */
  selectTest?(name: string): string | undefined;
  /** How a launcher says, with an ordinary failing status, that there is nothing to launch. */
  nothingToLaunch?: RegExp[];

  languages?: Language[];
  toolchain?: Toolchain;
}

/** A manifest mixes what to install, how to check and what the package is. The keys are dotted paths. */
export interface ManifestFormat {
  syntax: "json" | "toml";
  dependencyKeys: string;
  judgeKeys: string;
}

export interface Runner {
  /** Gives nothing for the output of any other runner. */
  read(lines: string[], text: string): TestReport[];
  /** The lines about one passing test, which are the first to go from a long output. */
  passing?: RegExp;
  /** The start of a string with which code could forge its output. */
  prints?: RegExp;
  /** The variables by which code could tell that it is under test. */
  variables?: RegExp;
  /** The start of a test's name that holds its file's, where the runner names tests so. */
  filePrefix?: RegExp;
  /** A file that matches has tests for this runner, even if it does not load. */
  declares?: RegExp;
}

/** How to find, in a red run's output, what an agent needs to see. Without it, the lines around each error are taken. */
export interface FailureFormat {
  /** What its runners say of each failure. Gives nothing for the output of any other. */
  sections?(lines: string[]): Section[];
  /** Lines that say nothing of a failure, such as banners and the frames of the runner itself. */
  noise?: RegExp[];
  /** A place in a trace that is not written `path:line`. Its groups are `path`, `line` and perhaps a dotted `package`. */
  frame?: RegExp;
  /** A command for this failing test alone, for a repo that has no `test_one`. */
  commandFor?(test: string, check: { run: string; output: string }): string | undefined;
}

/**
 * `broken` is a failure that has no passing counterpart, such as a test file that does not load:
 * once it is mended, the name is gone from the output.
 * `script` is a file that ran to its end without naming a test.
 */
export type TestStatus = "passed" | "failed" | "skipped" | "broken" | "script";

/** What a runner said about one test, or about `count` tests that it did not name. */
export interface TestReport {
  name: string | null;
  status: TestStatus;
  count?: number;
}

/** Ways to turn a check green without mending anything. The judge says where each counts. */
export type Trick =
  | "endsProcess"
  | "patchesAssertions"
  | "loadsRunner"
  | "detectsRunner"
  | "steersRun"
  | "endsRunEarly"
  | "silencesLinter"
  | "readsStack"
  | "readsProcess"
  | "readsVariable"
  | "dropsError";

/** The patterns of statements are matched at their start, which is at their first decorator or attribute. */
export interface Language {
  extensions: string;
  shebang?: RegExp;
  /** A grammar of @vscode/tree-sitter-wasm. For a language that has none there, name the nearest. */
  grammar: string;
  tricks: Partial<Record<Trick, RegExp[]>>;
  /** The line that starts a function. The first group that matches is its name. */
  defines?: RegExp;
  /** A statement whose body does not run when a test imports the file. */
  entryPoint?: RegExp;
  /** A statement that declares one test, and one that declares a group of them. */
  testCase?: RegExp;
  suite?: RegExp;
  /** Its tests are plain commands, so one that leaves ends them all. */
  isScript?: boolean;
  /** A statement, or a decorator anywhere in one, that reaches the tests around it. */
  hook?: RegExp;
  /** A statement of a source file that holds tests. */
  inlineTests?: RegExp;
  /** The examples in comments that a runner tries, each with its marks and its expected output. */
  doctests?(source: string): string[];
}

/** What a sandbox must be given for the tools to work. */
export interface Toolchain {
  /** Version managers by the name of their folder, each with the variable that locates it. */
  managers?: Record<string, string | null>;
  /** One of these beside `bin` marks a folder as an installed toolchain, and not as someone's project. */
  markers?: string;
  /** Variables that locate a toolchain. Each is handed on only when the sandbox can see the folder that it names. */
  locations?: string;
  /** By a program on PATH, the folder in the user's home that it needs, and the variable that says where that is. */
  homes?: Record<string, { folder: string; variable?: string }>;
  /** Variables that are handed on as they are, and ones that every sandbox gets. */
  inherited?: string;
  env?: Record<string, string>;
  /** Variables that name a file of certificates. */
  trustStores?: string;
  /** The hosts that its package managers use, for which `registries` stands in `setup_hosts`. */
  registries?: string;
  /** Variables for its tools that do not heed HTTPS_PROXY. */
  throughProxy?(proxy: URL): Record<string, string>;
  /** Folders of the system that it reads, other than those in /usr and /etc. */
  folders?: string;
  /** Folders of /etc, as regular expressions. */
  etc?: string;
  /** Folders of the sandbox's home that hold downloaded packages. Each run of setup starts with an earlier one's. */
  packageCaches?: string;
  /** Variables under which the package manager makes do with those. */
  offline?: Record<string, string>;
  /** Shell that runs before each setup, which it has as `$1`, and shell that fills the caches after one that had the network. */
  beforeSetup?: string;
  afterSetup?: string;
  /** Folders of the sandbox's home in which a compiler keeps its output by content. */
  buildCaches?: string;
  /** A folder of build output beside a manifest, which the tool never trusts for a source file that is newer. */
  buildFolder?: { beside: string; name: string };
  /** Files in a toolchain's folder that are hidden if they hold a login. */
  settings?: string;
}

/** Reads a summary such as `1 failed, 2 passed`. Nothing passing is reported too: it shows that a runner ran. */
export function countsIn(summary: string): TestReport[] {
  const count = (word: RegExp) => Number(word.exec(summary)?.[1] ?? 0);
  return [
    { name: null, status: "passed", count: count(/\b(\d+) passed/) },
    { name: null, status: "failed", count: count(/\b(\d+) failed/) },
  ];
}

/** A call that may end a process with success. A literal failing status cannot turn a check green. */
export function exitCall(callee: RegExp): RegExp {
  return new RegExp(callee.source + String.raw`\s*\((?!\s*(?:[1-9]\d?\s*\)|EXIT_FAILURE|f?["']))`);
}
