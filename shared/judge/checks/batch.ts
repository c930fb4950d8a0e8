import type { RepoConfig, SandboxConfig } from "#shared/config/config.js";
import { type CheckResult, checkResultSchema } from "#shared/domain/check.js";
import type { Mirror } from "#shared/git/mirror.js";
import { carryBuildOutput } from "#shared/sandbox/build-cache.js";
import type { Surroundings } from "#shared/sandbox/surroundings.js";
import {
  closeWorkspace,
  copyWorkspace,
  type OpenedWorkspace,
  openWorkspace,
  type Workspace,
} from "#shared/sandbox/workspace.js";
import { type CheckCommand, type CheckRun, type Guarded, runCheck } from "./run-check.js";

export interface BatchOptions {
  dataDir: string;
  cacheDir: string;
  mirror: Mirror;
  repo: RepoConfig;
  sandbox: SandboxConfig;
  /** What no sandbox may see, such as the config file. */
  privatePaths?: string[];
  surroundings?: Surroundings;
  /** Masks secrets in a run before it is stored or returned. */
  redact?(run: CheckRun): CheckRun;
  /** Once it aborts, every call rejects with its reason. */
  signal: AbortSignal;
  onStart?(commit: string, check: string): void;
  /** Told of each command that really ran, for the audit log. */
  onCommand?(ran: { commit: string; command: string; result: CheckResult }): unknown;
  onSetup?(detail: string): Promise<unknown>;
}

/** What to check out, and the trusted commit whose `setup` it starts from. */
export interface Checkout {
  commit: string;
  setupCommit: string;
  /** `setupCommit` is a candidate that a person approved. */
  isApproved?: boolean;
  /** It is a mix of two commits that is never offered, so where setup cannot run again, the trusted output will do. */
  isMix?: boolean;
}

export interface Batch {
  guarded?: Guarded;
  env?: Record<string, string>;
  /** Sees each command's checkout before it is removed. */
  afterwards?(workspace: Workspace, run: CheckRun): Promise<void>;
  /** For one command that is run many times: each run has the build output of the first, and this ends them early. */
  isEnough?(runs: CheckRun[]): boolean;
}

/** Under an overlay, only root can rename a saved folder. */
const CANNOT_RENAME = /\bEXDEV\b|cross-device link|CrossesDevices/i;
class NeedsCopies extends Error {}

async function open(options: BatchOptions, checkout: Checkout): Promise<OpenedWorkspace> {
  const opened = await openWorkspace({ ...options, ...checkout, isJudged: true });
  if (!opened.ok && options.sandbox.overlays && CANNOT_RENAME.test(opened.reason)) throw new NeedsCopies();
  const makesDo = !opened.ok && opened.candidate === "needs_network" && checkout.isMix;
  return makesDo ? openWorkspace({ ...options, ...checkout }) : opened;
}

function notRun(name: string, { reason, isOutage, candidate }: OpenedWorkspace & { ok: false }): CheckRun {
  const fault = candidate === "breaks_setup" ? "command" : (candidate ?? "setup");
  const nothing = { output: "", duration_ms: 0, inventory: [], rewrote: [], altered: [], left: [] };
  return { name, outcome: "error", fault, reason, is_outage: isOutage, ...nothing };
}

/**
 * `compile` runs once in a new checkout. Every other command gets its own copy of that, so it sees what was built
 * and nothing that another check wrote. Gives one run for each command, in order.
 */
export const runBatch: typeof runAll = (options, ...rest) =>
  runAll(options, ...rest).catch((error) => {
    if (!(error instanceof NeedsCopies)) throw error;
    return runAll({ ...options, sandbox: { ...options.sandbox, overlays: false } }, ...rest);
  });

async function runAll(
  options: BatchOptions,
  checkout: Checkout,
  commands: CheckCommand[],
  { guarded = {}, env, afterwards, isEnough }: Batch = {},
): Promise<CheckRun[]> {
  if (commands.length === 0) return [];
  const { repo, signal } = options;
  const opened = await open(options, checkout);
  if (!opened.ok) {
    signal.throwIfAborted();
    return commands.slice(0, isEnough ? 1 : undefined).map(({ name }) => notRun(name, opened));
  }

  async function runIn(workspace: Workspace, command: CheckCommand): Promise<CheckRun> {
    const isWanted = commands.some(({ name }) => name === command.name);
    options.onStart?.(checkout.commit, command.name);
    const raw = await runCheck(workspace, command, {
      timeoutMs: repo.timeoutMs,
      signal,
      guarded,
      isRerun: isEnough !== undefined,
      env: isWanted ? env : {},
    });
    const run = options.redact?.(raw) ?? raw;
    await options.onCommand?.({ commit: checkout.commit, command: command.run, result: checkResultSchema.parse(run) });
    if (workspace.overlay && run.outcome !== "pass" && CANNOT_RENAME.test(run.output)) throw new NeedsCopies();
    if (isWanted) await afterwards?.(workspace, run);
    return run;
  }

  const { workspace } = opened;
  let ahead: Promise<Workspace | Error> | undefined;
  const copyAhead = () => copyWorkspace(workspace).catch((error: Error) => error);
  try {
    const repeatsCompile = isEnough && commands[0]?.name === "compile";
    const first = repeatsCompile ? undefined : repo.checks.compile;
    const compile = first && (await runIn(workspace, { name: "compile", run: first.run }));
    const runs: CheckRun[] = [];
    for (const [index, command] of commands.entries()) {
      if (runs.length > 0 && isEnough?.(runs)) break;
      if (compile && (command.name === "compile" || compile.outcome === "error")) {
        runs.push({ ...compile, name: command.name });
        continue;
      }
      const own = await (ahead ?? (index === commands.length - 1 ? workspace : copyAhead()));
      ahead = undefined;
      if (own instanceof Error) throw own;
      // An overlay's copy is small, so the next is made meanwhile. A first run's build output must be in it, though.
      if (workspace.overlay && index < commands.length - 2 && !(isEnough && index === 0)) ahead = copyAhead();
      try {
        runs.push(after(compile, await runIn(own, command)));
        if (isEnough && index === 0 && own !== workspace) await carryBuildOutput(own, workspace);
      } finally {
        if (own !== workspace) await closeWorkspace(own);
      }
    }
    return runs;
  } finally {
    const unused = await ahead;
    if (unused && !(unused instanceof Error)) await closeWorkspace(unused);
    await closeWorkspace(workspace);
  }
}

function after(compile: CheckRun | undefined, run: CheckRun): CheckRun {
  if (!compile) return run;
  const mayBeCause = run.outcome === "error" && compile.outcome === "fail";
  return {
    ...run,
    reason: mayBeCause ? `${run.reason} \`compile\` failed before it, which may be the cause.` : run.reason,
    rewrote: [...compile.rewrote, ...run.rewrote],
    altered: [...compile.altered, ...run.altered],
  };
}
