import { Problem } from "#shared/base/problem.js";
import type { RepoConfig, SandboxConfig } from "#shared/config/config.js";
import { type CheckResult, checkResultSchema } from "#shared/domain/check.js";
import type { Mirror } from "#shared/git/mirror.js";
import { machineKey } from "#shared/sandbox/confinement.js";
import {
  closeWorkspace,
  confinementOf,
  copyWorkspace,
  openWorkspace,
  saveBuildCache,
  type Workspace,
} from "#shared/sandbox/workspace.js";
import { CAPTURE_ENV, type Capture, readCaptures } from "./captures.js";
import { loadResult, type ResultCache, resultKey, storeResult } from "./result-cache.js";
import { type CheckCommand, type CheckRun, runCheck } from "./run-check.js";

export interface CheckerOptions {
  dataDir: string;
  cacheDir: string;
  mirror: Mirror;
  repo: RepoConfig;
  sandbox: SandboxConfig;
  cache: ResultCache;
  /** What no sandbox may see, such as the config file. */
  privatePaths?: string[];
  /** Masks secrets in a run before it is stored or returned. */
  redact?(run: CheckRun): CheckRun;
  /** Once it aborts, every call rejects with its reason. */
  signal: AbortSignal;
  onStart?(commit: string, check: string): void;
  /** Told of each command that really ran, for the audit log. */
  onCommand?(ran: { commit: string; command: string; result: CheckResult }): unknown;
  onSetup?(detail: string): Promise<unknown>;
}

export interface RunOptions {
  /** All of the repo's checks, unless given. */
  names?: string[];
  /** Runs again, and replaces what is stored. */
  fresh?: boolean;
  /** The commit is the watched branch's head, so its build output is saved for later sandboxes. */
  watched?: boolean;
}

/** What to check out, and the trusted commit whose `setup` it gets. */
export interface Checkout {
  commit: string;
  setupCommit: string;
}

export interface Checker {
  mirror: Mirror;
  repo: RepoConfig;
  /** Only for a commit of the watched branch: `setup` runs on it, with the network. */
  run(commit: string, options?: RunOptions): Promise<CheckResult[]>;
  /** As `run`, for any commands, and with their inventories. */
  runTrusted(commit: string, commands: CheckCommand[], options?: Omit<RunOptions, "names">): Promise<CheckRun[]>;
  /** Neither reads nor writes any cache. Notes which of the `guarded` files each command writes to. */
  runUnstored(checkout: Checkout, commands: CheckCommand[], guarded?: string[]): Promise<CheckRun[]>;
  capture(checkout: Checkout, command: string): Promise<{ run: CheckRun; captures: Capture[] }>;
}

interface Batch {
  guarded?: string[];
  env?: Record<string, string>;
  /** Sees each command's checkout before it is removed. */
  afterwards?(workspace: Workspace, run: CheckRun): Promise<void>;
}

export function configuredChecks(repo: RepoConfig, names = Object.keys(repo.checks)): CheckCommand[] {
  return names.map((name) => {
    const check = Object.hasOwn(repo.checks, name) ? repo.checks[name] : undefined;
    if (!check)
      throw new Problem(`Repo "${repo.name}" has no check "${name}".`, "Add it to the config, or name another.");
    return { name, run: check.run };
  });
}

export function createChecker(options: CheckerOptions): Checker {
  const { mirror, repo, sandbox, cache, signal } = options;

  async function runTrusted(commit: string, commands: CheckCommand[], { fresh, watched }: RunOptions = {}) {
    const machine = [machineKey(confinementOf(options)), sandbox.memoryBytes];
    const keyOf = (command: CheckCommand) => resultKey(commit, command, repo, machine);
    const stored = await Promise.all(
      commands.map((command) => (fresh ? undefined : loadResult(cache, keyOf(command)))),
    );
    const missing = commands.filter((_, index) => !stored[index]);
    // The tests build the most, so their output is the one worth keeping.
    const builder = missing.find(({ name }) => name === "test") ?? missing.at(-1);
    async function afterwards(workspace: Workspace, run: CheckRun) {
      const command = missing.find(({ name }) => name === run.name);
      if (command) await storeResult(cache, keyOf(command), run);
      if (watched && command === builder && run.outcome !== "error") await saveBuildCache(workspace);
    }
    if (missing.length > 0) await mirror.ensure(commit, signal);
    const ran = await runBatch(options, { commit, setupCommit: commit }, missing, { afterwards });
    return stored.flatMap((run) => run ?? ran.splice(0, 1));
  }

  async function capture(checkout: Checkout, command: string) {
    let captures: Capture[] = [];
    const afterwards = async (workspace: Workspace) => {
      captures = await readCaptures(workspace.home);
    };
    const commands = [{ name: "visual_capture", run: command }];
    const [run] = await runBatch(options, checkout, commands, { env: CAPTURE_ENV, afterwards });
    if (!run) throw new Error("A batch gives one run for each command");
    return { run, captures };
  }

  return {
    mirror,
    repo,
    runTrusted,
    capture,
    runUnstored: (checkout, commands, guarded) => runBatch(options, checkout, commands, { guarded }),
    async run(commit, { names, ...how } = {}) {
      const runs = await runTrusted(commit, configuredChecks(repo, names), how);
      return runs.map((run) => checkResultSchema.parse(run));
    },
  };
}

/**
 * `compile` runs once in a new checkout. Every other command gets its own copy of that, so it sees what was built
 * and nothing that another check wrote. Gives one run for each command, in order.
 */
async function runBatch(
  options: CheckerOptions,
  checkout: Checkout,
  commands: CheckCommand[],
  batch: Batch,
): Promise<CheckRun[]> {
  if (commands.length === 0) return [];
  const { dataDir, cacheDir, mirror, repo, sandbox, privatePaths, onSetup, signal } = options;
  const { guarded = [], env, afterwards } = batch;
  const request = { dataDir, cacheDir, mirror, repo, sandbox, privatePaths, onSetup, signal };
  const opened = await openWorkspace({ ...request, ...checkout });
  if (!opened.ok) {
    signal.throwIfAborted();
    const failure = {
      reason: opened.reason,
      output: "",
      duration_ms: 0,
      inventory: [],
      rewrote: [],
      is_outage: opened.isOutage,
    };
    return commands.map(({ name }) => ({ name, outcome: "error", fault: "setup", ...failure }));
  }

  async function runIn(workspace: Workspace, command: CheckCommand): Promise<CheckRun> {
    const isWanted = commands.some(({ name }) => name === command.name);
    options.onStart?.(checkout.commit, command.name);
    const raw = await runCheck(workspace, command, {
      timeoutMs: repo.timeoutMs,
      signal,
      guarded,
      env: isWanted ? env : {},
    });
    const run = options.redact?.(raw) ?? raw;
    await options.onCommand?.({ commit: checkout.commit, command: command.run, result: checkResultSchema.parse(run) });
    if (isWanted) await afterwards?.(workspace, run);
    return run;
  }

  const { workspace } = opened;
  try {
    const compile = repo.checks.compile && (await runIn(workspace, { name: "compile", run: repo.checks.compile.run }));
    const runs: CheckRun[] = [];
    for (const command of commands) {
      if (compile && (command.name === "compile" || compile.outcome === "error")) {
        runs.push({ ...compile, name: command.name });
        continue;
      }
      const own = command === commands.at(-1) ? workspace : await copyWorkspace(workspace);
      const run = await runIn(own, command).finally(() => own !== workspace && closeWorkspace(own));
      const hint =
        run.outcome === "error" && compile?.outcome === "fail"
          ? " `compile` failed before it, which may be the cause."
          : "";
      runs.push({ ...run, reason: run.reason + hint, rewrote: [...(compile?.rewrote ?? []), ...run.rewrote] });
    }
    return runs;
  } finally {
    await closeWorkspace(workspace);
  }
}
