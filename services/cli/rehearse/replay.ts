import { chmod, writeFile } from "node:fs/promises";
import type { Config } from "#shared/config/config.js";
import { planSchema } from "#shared/domain/plan.js";
import { newTask, type TaskDraft, taskId } from "#shared/domain/task/new-task.js";
import { hasEnded, type Task, waitsForPerson } from "#shared/domain/task/task.js";
import { git } from "#shared/git/local.js";
import type { Mirror } from "#shared/git/mirror.js";
import { changeTask, createTask } from "#shared/store/tasks.js";
import { followTask } from "../follow-task.js";
import type { PastFix } from "./past-fixes.js";
import type { ScratchInstallation } from "./scratch-installation.js";

/** Who mends each bug: the configured agent, the real fix, or the real commit with its tests as a task that is no fix. */
export type Mode = "agent" | "upstream" | "whole";

/** A provider or remote that asks for a longer wait ends the rehearsal. */
const MAX_WAIT_MS = 120_000;

export function draftOf(
  config: Config,
  { commit, parent, red, check, repo }: PastFix,
  mode: Mode,
  apply = "",
): TaskDraft {
  const task = { id: taskId("rehearsal", commit), repo: repo.name, source: "rule" as const };
  if (mode === "whole") {
    const plan = planSchema.parse({ steps: [{ id: "apply", action: { type: "shell", command: apply } }] });
    return { ...task, goal: `Apply commit ${commit.slice(0, 12)}`, plan, maxAttempts: 1 };
  }
  return {
    ...task,
    goal: `Fix the failing ${check} check`,
    plan: planSchema.parse({ agent: { type: "implementation" }, success: { tests: [check] } }),
    fix: {
      check,
      first_red: red,
      last_green: parent,
      command: mode === "agent" ? (repo.checks[check]?.fix ?? null) : apply,
    },
    maxAttempts: mode === "agent" ? config.limits.maxAttempts : 0,
  };
}

/** It waits for budget, a provider or a remote, and will not go on soon. */
export function isHeldUp(task: Task): boolean {
  const wakeAtMs = task.wake_at === null ? undefined : Date.parse(task.wake_at);
  if (wakeAtMs !== undefined) return wakeAtMs - Date.now() > MAX_WAIT_MS || task.waiting_for === "budget";
  return task.state === "waiting" && !waitsForPerson(task);
}

interface Stage {
  scratch: ScratchInstallation;
  mirror: Mirror;
  branch: string;
  mode: Mode;
  signal: AbortSignal;
  onProgress(task: Task): void;
}

/** Gives the task as it was when it came to rest. */
export async function replay(
  fix: PastFix,
  { scratch, mirror, branch, mode, signal, onProgress }: Stage,
): Promise<Task> {
  const base = mode === "whole" ? fix.parent : fix.red;
  const patch = scratch.patchFile;
  if (mode !== "agent") {
    await writeFile(
      patch,
      await git(mirror, ["diff-tree", "-r", "--patch", "--binary", "--no-renames", base, fix.commit]),
    );
    await chmod(patch, 0o644);
  }
  await scratch.rewindTo(mirror, branch, base);
  const { config, bus, stack } = await scratch.runningFor(fix.repo, branch, signal);
  const apply = `git apply --whitespace=nowarn '${patch.replaceAll("'", "'\\''")}'`;
  return stack.whileRunning(async (running) => {
    const { task: submitted } = await createTask(bus, newTask(draftOf(config, fix, mode, apply), Date.now()));
    for await (const task of followTask(bus, submitted, 1000)) {
      running.throwIfAborted();
      onProgress(task);
      if (task.state === "offered" || hasEnded(task.state)) return task;
      if (!waitsForPerson(task) && !isHeldUp(task)) continue;
      await changeTask(
        bus,
        task.id,
        { type: "cancel", reason: `The rehearsal has moved on. ${task.reason}` },
        Date.now(),
      );
      return task;
    }
    throw new Error("A task is followed until its follower leaves");
  }, signal);
}
