import { Problem } from "#shared/base/problem.js";
import type { RepoConfig } from "#shared/config/config.js";
import type { Mirror } from "#shared/git/mirror.js";
import { Surroundings } from "#shared/sandbox/surroundings.js";
import { saveBuildCache, type Workspace } from "#shared/sandbox/workspace.js";
import { type Batch, type BatchOptions, type Checkout, runBatch } from "./batch.js";
import { CAPTURE_ENV, type Capture, readCaptures } from "./captures.js";
import { type ResultCache, resultKey, storedResults } from "./result-cache.js";
import { type CheckCommand, type CheckRun, checkRunSchema, type Guarded } from "./run-check.js";

export interface CheckerOptions extends BatchOptions {
  cache: ResultCache;
}

export interface RunOptions {
  /** Runs again, and replaces what is stored. */
  fresh?: boolean;
  /** The commit is the watched branch's head, so its build output is saved for later sandboxes. */
  watched?: boolean;
}

export interface Checker {
  mirror: Mirror;
  repo: RepoConfig;
  /** Only for a commit of the watched branch: `setup` runs on it, with the network. */
  runTrusted(commit: string, commands: CheckCommand[], options?: RunOptions): Promise<CheckRun[]>;
  /** Neither reads nor writes any cache. Notes which of the `guarded` files each command writes to. */
  runUnstored(checkout: Checkout, commands: CheckCommand[], guarded?: Guarded): Promise<CheckRun[]>;
  /** Runs a command at least once and at most `times`, each on fresh files, while the repo's `rerun_time` lasts. */
  rerun(
    checkout: Checkout,
    command: CheckCommand,
    times: number,
    isEnough?: (runs: CheckRun[]) => boolean,
  ): Promise<CheckRun[]>;
  /** The key under which anything may be stored that depends on just what this command's result does. */
  keyOf(commit: string, command: CheckCommand): Promise<string>;
  cache: ResultCache;
  capture(checkout: Checkout, command: string): Promise<{ run: CheckRun; captures: Capture[] }>;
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
  const surroundings = new Surroundings(options);
  const runAll = (checkout: Checkout, commands: CheckCommand[], batch: Batch) =>
    runBatch({ ...options, surroundings }, checkout, commands, batch);
  const results = storedResults(cache, checkRunSchema);

  async function keysAt(commit: string) {
    const around = [surroundings.machine, sandbox.memoryBytes, await surroundings.refsAt(commit)];
    return (command: CheckCommand) => resultKey(commit, command, repo, around);
  }

  async function runTrusted(commit: string, commands: CheckCommand[], { fresh, watched }: RunOptions = {}) {
    await mirror.ensure(commit, signal);
    const keyOf = await keysAt(commit);
    const stored = await Promise.all(commands.map((command) => (fresh ? undefined : results.get(keyOf(command)))));
    const missing = commands.filter((_, index) => !stored[index]);
    // The tests build the most, so their output is the one worth keeping.
    const builder = missing.find(({ name }) => name === "test") ?? missing.at(-1);
    async function afterwards(workspace: Workspace, run: CheckRun) {
      const command = missing.find(({ name }) => name === run.name);
      if (command && run.outcome !== "error") await results.put(keyOf(command), run);
      if (watched && command === builder && run.outcome !== "error") await saveBuildCache(workspace);
    }
    const ran = await runAll({ commit, setupCommit: commit }, missing, { afterwards });
    return stored.flatMap((run) => run ?? ran.splice(0, 1));
  }

  const rerun: Checker["rerun"] = (checkout, command, times, isEnough) => {
    const deadline = performance.now() + repo.rerunMs;
    const isLate = (runs: CheckRun[]) => performance.now() + (runs.at(-1)?.duration_ms ?? 0) > deadline;
    return runAll(checkout, Array<CheckCommand>(Math.max(1, times)).fill(command), {
      isEnough: (runs) => isLate(runs) || runs.at(-1)?.outcome === "error" || isEnough?.(runs) === true,
    });
  };

  async function capture(checkout: Checkout, command: string) {
    let captures: Capture[] = [];
    const afterwards = async (workspace: Workspace) => {
      captures = await readCaptures(workspace.home);
    };
    const commands = [{ name: "visual_capture", run: command }];
    const [run] = await runAll(checkout, commands, { env: CAPTURE_ENV, afterwards });
    if (!run) throw new Error("A batch gives one run for each command");
    return { run, captures };
  }

  return {
    mirror,
    repo,
    cache,
    runTrusted,
    rerun,
    keyOf: async (commit, command) => (await keysAt(commit))(command),
    capture,
    runUnstored: (checkout, commands, guarded) => runAll(checkout, commands, { guarded }),
  };
}

export async function runOne(checker: Checker, commit: string, check: string): Promise<CheckRun> {
  const [result] = await checker.runTrusted(commit, configuredChecks(checker.repo, [check]));
  if (!result) throw new Error("A checker gives one result for each name");
  return result;
}
