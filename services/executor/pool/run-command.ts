import { chmodSync, mkdtempSync, statSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Tier } from "#shared/domain/plan.js";
import type { LabelledText } from "#shared/domain/task/task.js";
import { passedSecrets } from "#shared/sandbox/environment.js";
import { restoreAccess } from "#shared/sandbox/host-files.js";
import { removeMeanwhile } from "#shared/sandbox/removals.js";
import { runSandboxed, type SandboxResult } from "#shared/sandbox/run.js";
import { scrubSecrets } from "#shared/sandbox/saved-output.js";
import { isRoot } from "#shared/sandbox/user.js";
import type { Workspace } from "#shared/sandbox/workspace.js";
import { layoutOf } from "#shared/sandbox/workspace-layout.js";

export interface CommandJob {
  workspace: Workspace;
  argv: string[];
  tier: Tier;
  workdir?: string | undefined;
  timeoutMs: number;
  /** The outputs of the step's dependencies, labelled with their ids. */
  inputs: LabelledText[];
}

export interface CommandHost {
  /** What the command has printed since the last call. */
  print(text: string): Promise<void>;
}

const OUTPUTS_PATH = "/run/nightkeep-outputs";
const FIRST_PRINT_MS = 500;
/** Each print waits this much longer than the last, which bounds a command's transcript to a few dozen events. */
const PRINT_SLOWDOWN = 1.2;

/** Runs a command step in the sandbox. The thread has nothing else to do, so it may block on files. */
export async function runCommand(job: CommandJob, host: CommandHost, signal: AbortSignal): Promise<SandboxResult> {
  const { workspace, inputs, ...command } = job;
  const folder = mkdtempSync(join(workspace.root, "outputs-"));
  const printer = linePrinter(host);
  try {
    chmodSync(folder, 0o755);
    for (const { label, text } of inputs) {
      writeFileSync(join(folder, label), text);
      chmodSync(join(folder, label), 0o644);
    }
    const result = await runSandboxed(workspace, {
      ...command,
      services: "wanted",
      env: { NIGHTKEEP_OUTPUTS: OUTPUTS_PATH },
      mounts: [{ source: folder, target: OUTPUTS_PATH }],
      onOutput: printer.add,
      signal,
    });
    // The folder was made just before the command, by the same clock that dates the command's files.
    if (command.tier === "external") await takeBackSecrets(workspace, statSync(folder).mtimeMs);
    return result;
  } finally {
    await printer.end();
    removeMeanwhile(rm(folder, { recursive: true, force: true }));
  }
}

/** What a command wrote of `pass_env`, as into an .npmrc, must reach no later step, model or branch. */
async function takeBackSecrets(workspace: Workspace, sinceMs: number): Promise<void> {
  const { root, confinement } = workspace;
  if (passedSecrets(confinement.passEnv).length === 0) return;
  if (!isRoot) await restoreAccess(root);
  // Under an overlay, these hold just what commands have written.
  const { dir, home, sandboxGit } = layoutOf(root);
  for (const folder of [dir, home, sandboxGit]) await scrubSecrets(workspace, folder, sinceMs);
}

/** Passes on whole lines while the command runs, so that no secret is split past the redactor. */
function linePrinter(host: CommandHost) {
  let unprinted = "";
  let waitMs = FIRST_PRINT_MS;
  let timer: NodeJS.Timeout | undefined;
  let printing = Promise.resolve();

  function print(length: number): void {
    const text = unprinted.slice(0, length);
    unprinted = unprinted.slice(length);
    if (text) printing = printing.then(() => host.print(text));
  }

  return {
    add(text: string): void {
      unprinted += text;
      timer ??= setTimeout(() => {
        timer = undefined;
        waitMs *= PRINT_SLOWDOWN;
        print(unprinted.lastIndexOf("\n") + 1);
      }, waitMs);
    },
    end(): Promise<void> {
      clearTimeout(timer);
      print(unprinted.length);
      return printing;
    },
  };
}
