import { lstat } from "node:fs/promises";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { z } from "zod";
import { clip } from "#shared/base/text.js";
import { checkResultSchema } from "#shared/domain/check.js";
import { runSandboxed } from "#shared/sandbox/run.js";
import type { Workspace } from "#shared/sandbox/workspace.js";
import { inventorySchema, namesTests, readInventory } from "./inventory/inventory.js";
import { argvNamingTests, argvPrintingReports } from "./naming.js";
import { outcomeOf } from "./outcome.js";

export interface Command {
  name: string;
  run: string;
}

export const checkRunSchema = checkResultSchema.extend({
  inventory: inventorySchema,
  /** Those of the guarded files that the command wrote to. */
  rewrote: z.array(z.string()),
  /** For an error: what went wrong. The code under check can cause only `command`, and `setup` if it ran on that code. */
  fault: z.enum(["setup", "sandbox", "command"]).optional(),
});

export type CheckRun = z.infer<typeof checkRunSchema>;

export interface RunSettings {
  timeoutMs: number;
  signal: AbortSignal;
  guarded: string[];
  env?: Record<string, string>;
}

const MAX_OUTPUT_CHARS = 16_000;
const LOOK_FOR_REPORTS_MS = 60_000;

export async function runCheck(workspace: Workspace, { name, run }: Command, settings: RunSettings): Promise<CheckRun> {
  const { timeoutMs, signal, guarded, env } = settings;
  async function sandboxed(argv: string[], limitMs: number) {
    const ran = await runSandboxed(workspace, { argv, tier: "execute", timeoutMs: limitMs, env, signal });
    signal.throwIfAborted();
    return ran;
  }

  const stamps = await stampsOf(workspace, guarded);
  const startedAt = Date.now();
  const ran = await sandboxed(argvNamingTests(run), timeoutMs);
  const stampsNow = await stampsOf(workspace, guarded);
  let inventory = readInventory(ran.output);
  if (ran.ended === "exit" && !namesTests(inventory)) {
    const reported = readInventory((await sandboxed(argvPrintingReports(startedAt), LOOK_FOR_REPORTS_MS)).output);
    if (namesTests(reported)) inventory = reported;
  }
  const output = excerpt(stripVTControlCharacters(ran.output));
  const ending = outcomeOf(run, ran, output, inventory);
  const fault = ran.ended === "sandbox_error" ? "sandbox" : "command";
  return {
    name,
    ...ending,
    output,
    duration_ms: ran.durationMs,
    inventory,
    rewrote: guarded.filter((_, index) => stamps[index] !== stampsNow[index]),
    ...(ending.outcome === "error" && { fault }),
  };
}

/** A file's change time cannot be set back, so this also sees one that was rewritten and then restored. */
function stampsOf(workspace: Workspace, paths: string[]): Promise<string[]> {
  const stamp = (path: string) => lstat(join(workspace.dir, path)).then(({ ino, ctimeMs }) => `${ino} ${ctimeMs}`);
  return Promise.all(paths.map((path) => stamp(path).catch(() => "gone")));
}

const PASSING_TEST =
  /^ *(ok \d+.*(\n +---(\n +(duration_ms|type): .*)*\n +\.\.\.)?|# Subtest: .*|[✓✔] .*|PASSED .*|test .* \.\.\. ok|(=== RUN|--- PASS:) .*)\n/gm;

/** In a long run the one failure would be cut out with the middle, so passing tests go first. */
function excerpt(output: string): string {
  return output.length <= MAX_OUTPUT_CHARS ? output : clip(output.replace(PASSING_TEST, ""), MAX_OUTPUT_CHARS);
}
