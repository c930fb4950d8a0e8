import type { Purse } from "#shared/budget/reservation.js";
import type { RepoConfig } from "#shared/config/config.js";
import type { HolderEvent } from "#shared/domain/task/events.js";
import type { HeldTask } from "#shared/store/held-task.js";
import type { Executor } from "./executor.js";
import type { Journal } from "./journal.js";
import type { Worktree } from "./worktree.js";

/** One executor's turn at an attempt, from its claim until the steps end or the task is put down. */
export interface Run extends Executor {
  held: HeldTask;
  repo: RepoConfig;
  purse: Purse;
  worktree: Worktree;
  journal: Journal;
}

export type Parking = Extract<HolderEvent, { type: "park" }>;

export type StepEnd =
  | { ended: "done"; output: string; reason?: string; capped?: boolean }
  | { ended: "failed"; reason: string; output?: string }
  /** The step goes on from its last checkpoint when the task wakes. */
  | { ended: "parked"; parking: Parking }
  | { ended: "interrupted" };
