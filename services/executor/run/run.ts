import type { RepoConfig } from "#shared/config/config.js";
import type { HolderEvent } from "#shared/domain/task/events.js";
import type { Redactor } from "#shared/service/redact.js";
import type { ActorContext } from "#shared/service/service-actor.js";
import type { HeldTask } from "#shared/store/held-task.js";
import type { Purse } from "#shared/store/purse.js";
import type { StepPool } from "../pool/step-pool.js";
import type { HeadStart } from "./head-start.js";
import type { Journal } from "./journal.js";
import type { Worktree } from "./worktree.js";

/** What all of one executor's runs share. */
export interface Executor {
  context: ActorContext;
  pool: StepPool;
  headStart: HeadStart;
  redact: Redactor;
}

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
