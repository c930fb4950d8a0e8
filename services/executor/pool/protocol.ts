import type { MessagePort } from "node:worker_threads";
import type { Tier } from "#shared/domain/plan.js";
import type { LabelledText } from "#shared/domain/task/task.js";
import type { Workspace } from "#shared/sandbox/workspace.js";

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

/** How a pool thread is told to stop. Ending the thread instead would leave its sandbox unreaped. */
export interface Stoppable {
  untilStopped(): Promise<void>;
}

/** What a pool thread is sent. The job's host, which is also Stoppable, answers on `port`. */
export interface Assignment<Job> {
  job: Job;
  port: MessagePort;
}
