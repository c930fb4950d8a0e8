import { stripVTControlCharacters } from "node:util";
import { z } from "zod";
import { saysDiskIsFull } from "#shared/base/disk.js";
import { patient } from "#shared/base/patience.js";
import { clip } from "#shared/base/text.js";
import { type CheckResult, checkResultSchema } from "#shared/domain/check.js";
import { ECOSYSTEMS, missingCommand, RUNNERS } from "#shared/ecosystems/ecosystems.js";
import { failureText } from "#shared/ecosystems/failure-text.js";
import { latin1, records, tryGit } from "#shared/git/local.js";
import { ignoring, inWorktree } from "#shared/sandbox/checkout.js";
import { contentOf, stampOf } from "#shared/sandbox/given-files.js";
import { describeEnd, NO_NETWORK, type SandboxResult } from "#shared/sandbox/result.js";
import { runSandboxed } from "#shared/sandbox/run.js";
import type { Workspace } from "#shared/sandbox/workspace.js";
import { type Inventory, inventorySchema, namesTests, readInventory, totalOf } from "./inventory.js";
import { findLack, lackSchema } from "./lacks.js";

export interface CheckCommand {
  name: string;
  run: string;
}

export const checkRunSchema = checkResultSchema.extend({
  inventory: inventorySchema,
  /** Those of the guarded files that the command wrote to. */
  rewrote: z.array(z.string()),
  /** Those of the guarded files whose content it changed. */
  altered: z.array(z.string()).default([]),
  /** The untracked paths that it left and git does not ignore. A new folder ends in a slash. */
  left: z.array(z.string()).default([]),
  /** For a failure: the part of its whole output that tells of it. */
  failure: z.string().optional(),
  /** For a failure: what its output says that the machine lacks. */
  lack: lackSchema.optional(),
  /** For an error: what went wrong. The code under check can cause only `command`, and `setup` if it ran on that code. */
  fault: z.enum(["setup", "sandbox", "command", "needs_network"]).optional(),
  /** The network failed, so a later try may do. */
  is_outage: z.boolean().optional(),
});

export type CheckRun = z.infer<typeof checkRunSchema>;

/** Tracked files whose writes are noted, and ones whose content is compared as well. */
export interface Guarded {
  stamped?: string[];
  compared?: string[];
}

export interface RunSettings {
  timeoutMs: number;
  signal: AbortSignal;
  guarded: Guarded;
  /** Only its tests count, and not what it leaves. */
  isRerun?: boolean;
  env?: Record<string, string>;
}

const MAX_OUTPUT_CHARS = 16_000;
export const MAX_FAILURE_CHARS = 5000;
const MAX_LEFT = 1000;
const LISTING_MS = patient(10_000);
const LOOK_FOR_REPORTS_MS = patient(60_000);

/** Runs a command as it is written. The capture folder must be new, so that all in it comes from this command. */
const WRAPPER = `
if [ -n "$NIGHTKEEP_CAPTURE_DIR" ]; then mkdir "$NIGHTKEEP_CAPTURE_DIR" || exit; fi
${ECOSYSTEMS.map(({ askForNames }) => askForNames).join("\n")}
exec sh -c "$1"`;

export async function runCheck(
  workspace: Workspace,
  { name, run }: CheckCommand,
  settings: RunSettings,
): Promise<CheckRun> {
  const { timeoutMs, signal, guarded, env, isRerun } = settings;
  async function sandboxed(argv: string[], limitMs: number, services?: "required" | "wanted") {
    const ran = await runSandboxed(workspace, { argv, tier: "execute", timeoutMs: limitMs, env, signal, services });
    signal.throwIfAborted();
    return ran;
  }

  const [rewritten, altered] = [
    await watch(guarded.stamped, (path) => stampOf(workspace, path)),
    await watch(guarded.compared, (path) => contentOf(workspace, path)),
  ];
  const startedAt = Date.now();
  // A service may be a program that `compile` has yet to build.
  const ran = await sandboxed(["sh", "-c", WRAPPER, "sh", run], timeoutMs, name === "compile" ? "wanted" : "required");
  const writes = { rewrote: await rewritten(), altered: await altered(), left: isRerun ? [] : await leftIn(workspace) };
  let inventory = readInventory(ran.output);
  if (ran.ended === "exit" && !namesTests(inventory)) {
    const reported = readInventory((await sandboxed(argvPrintingReports(startedAt), LOOK_FOR_REPORTS_MS)).output);
    if (namesTests(reported)) inventory = reported;
  }
  const whole = stripVTControlCharacters(ran.output);
  const output = excerpt(whole);
  const ending = outcomeOf(run, ran, output, inventory);
  const fault = ran.ended === "sandbox_error" ? "sandbox" : "command";
  return {
    name,
    ...ending,
    output,
    duration_ms: ran.durationMs,
    inventory,
    ...writes,
    ...(ending.outcome === "fail" && { lack: findLack(whole.replace(PASSING_TEST, ""), totalOf(inventory, "failed")) }),
    ...(ending.outcome === "fail" && { failure: failureText(whole, MAX_FAILURE_CHARS) }),
    ...(ending.outcome === "error" && { fault }),
    ...(fault === "sandbox" && saysDiskIsFull(ran.output) && { is_outage: true }),
  };
}

/** Its result gives the paths whose state has changed since. */
async function watch(paths: string[] = [], stateOf: (path: string) => Promise<string>) {
  const states = () => Promise.all(paths.map((path) => stateOf(latin1(path))));
  const before = await states();
  return async () => (await states()).flatMap((state, index) => (state === before[index] ? [] : (paths[index] ?? [])));
}

/** Git waits for ever on a named pipe called .gitignore. Such a check is taken to leave nothing. */
async function leftIn(workspace: Workspace): Promise<string[]> {
  const args = ["ls-files", "-z", "--others", "--directory", "--no-empty-directory", ...ignoring(workspace)];
  const { stdout } = await tryGit(workspace, args, inWorktree(workspace, { timeoutMs: LISTING_MS }));
  return records(stdout).slice(0, MAX_LEFT);
}

const PASSING_TEST = new RegExp(`^ *(${RUNNERS.flatMap(({ passing }) => passing?.source ?? []).join("|")})\\n`, "gm");

/** In a long run the one failure would be cut out with the middle, so passing tests go first. */
function excerpt(output: string): string {
  return output.length <= MAX_OUTPUT_CHARS
    ? output
    : clip(output.replace(PASSING_TEST, "").replace(/\n{3,}/g, "\n\n"), MAX_OUTPUT_CHARS);
}

function outcomeOf(
  command: string,
  ran: SandboxResult,
  output: string,
  inventory: Inventory,
): Pick<CheckResult, "outcome" | "reason"> {
  if (ran.ended === "service_failed")
    return { outcome: "error", reason: `\`${command}\` did not start. ${describeEnd(ran)}` };
  if (ran.ended !== "exit") return { outcome: "error", reason: `\`${command}\` did not finish. ${describeEnd(ran)}` };
  if (ran.exitCode === 0) return { outcome: "pass", reason: `\`${command}\` passed.` };
  const failures = totalOf(inventory, "failed", "broken");
  const missing = failures === 0 ? missingCommand(ran.exitCode, output) : undefined;
  if (missing) {
    const remedy = NO_NETWORK.test(missing)
      ? "It needs the network, which only `setup` has. Install what it downloads there."
      : "Install it on PATH or in the repo's `setup`, add its folder to `sandbox.mounts`, or correct the command.";
    return { outcome: "error", reason: `\`${command}\` cannot start (${missing.trim().slice(0, 300)}). ${remedy}` };
  }
  return { outcome: "fail", reason: `\`${command}\` exited with status ${ran.exitCode}.` };
}

/** Prints the JUnit reports written since then. A report that came with the commit is older. */
function argvPrintingReports(sinceMs: number): string[] {
  const script = String.raw`find . \( -name node_modules -o -name .git -o -name .venv \) -prune -o \
    -type f -name '*.xml' -newerct "@$1" -exec grep -q '<testsuite' {} \; -exec cat {} + 2>/dev/null`;
  return ["sh", "-c", script, "sh", (sinceMs / 1000).toFixed(3)];
}
