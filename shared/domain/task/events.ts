import type { Usage } from "../budget.js";
import type { Plan } from "../plan.js";
import type { Judgement, Warning } from "../verdict.js";
import type { AgentClaim, Bump, LabelledText, Revision, Stage, StepOutput, Task, Work } from "./task.js";

/** With `seen`, the event is refused if the task has news since that milestone. */
export interface Seen {
  seen?: number | undefined;
}

/** What people, the reconciler and the watchers of offers may do to a task. */
export type OutsideEvent =
  | { type: "claim"; stage: Stage; holder: string }
  /** `returned` are the fences of earlier lost holders that have turned out to be alive. */
  | { type: "lease_expired"; fence: number; returned?: number[] }
  /** Ends a wait for budget or a provider, or a postponement. */
  | { type: "wake" }
  /** Moves work on spare quota, parked for its provider or that provider's floor, to another subscription. */
  | { type: "reroute"; provider: string; model: string }
  /** `by` completes "Approved by …". */
  | { type: "answer"; approval: string; granted: boolean; by: string }
  | ({ type: "cancel"; reason: string } & Seen)
  /** With `answers`, only while the question of that milestone is open. */
  | ({ type: "retry"; note: string | null; maxAttempts: number; answers?: number } & Seen)
  /** Its pull request was opened after it was offered. */
  | { type: "offer_linked"; url: string }
  | { type: "offer_settled"; outcome: "merged" | "declined"; reason: string; comment?: string }
  | RevisionAsked
  /** Its offer needs a revision that it will not get. With `key`, that is said on the pull request. */
  | { type: "left_alone"; heard: string[]; reason: string; key?: string }
  | { type: "reply_sent"; key: string };

export interface RevisionAsked extends Pick<Revision, "cause" | "request">, Seen {
  type: "revision_asked";
  /** Random. See `commentOnce`. */
  key: string;
  evidence: LabelledText[];
  heard: string[];
  maxRevisions: number;
}

/** What only the task's holder may do. */
export type HolderEvent =
  /** Hands the task back unharmed, as a stopping service does. */
  | { type: "release" }
  /** The work threw an error that is nobody's to mend. It costs no attempt, but too many fail the task. */
  | { type: "crash"; reason: string }
  /** Hands it back until a remote or NATS may have recovered. The pause grows, and in the end the task fails. */
  | { type: "postpone"; reason: string }
  /** Without `wakeAtMs` it waits until its cause is gone. An outage waits at least as long as a postponement. */
  | { type: "park"; waitingFor: "budget" | "provider"; reason: string; wakeAtMs?: number; isOutage?: boolean }
  /** `trouble` is the key of the trouble that is the cause, of which the owner has been told. */
  | { type: "fail"; reason: string; summary?: string; trouble?: string }
  | { type: "report"; reason: string; summary: string }
  | StageEvent;

/** What a holder may do in the execute stage. */
export type ExecutionEvent =
  | { type: "attempt_started"; base: NonNullable<Task["base"]> }
  | { type: "step_started"; step: string }
  | { type: "step_asks"; step: string; question: string; artifact?: StepOutput; expiresAtMs: number | null }
  | { type: "checkpoint"; step: string; resume: string; work?: Work }
  | { type: "spend"; used: Usage; inFlight: Usage }
  | {
      type: "step_done";
      step: string;
      output: StepOutput;
      work?: Work;
      capped?: boolean;
      reason?: string;
      claim?: AgentClaim;
    }
  | { type: "step_failed"; step: string; reason: string; output?: StepOutput }
  /** No step is running and none can start. `evidence` is what the failed steps printed. */
  | { type: "steps_ended"; summary: string; evidence: LabelledText[]; work?: Work };

/** What a holder may do only in some stages. */
export type StageEvent =
  | ExecutionEvent
  | {
      type: "baseline_taken";
      base: NonNullable<Task["base"]>;
      context: LabelledText[];
      diagnosis?: string;
      breakage?: string;
      start?: Work;
    }
  /** The offer's branch is at `tip`, and gives `start` on the head. */
  | {
      type: "revision_prepared";
      base: NonNullable<Task["base"]>;
      tip: NonNullable<Task["base"]>;
      start: Work;
      conflicts: string[];
      bump?: Bump;
    }
  /** A person pushed while it was revised. `start` and `work` hold their commits too. */
  | { type: "tip_moved"; tip: NonNullable<Task["base"]>; start: Work; work: Work }
  /** `evidence` is more for the agent to learn from, such as its rejected diff. `work` is the change without the checks' output. */
  | { type: "judged"; judgement: Judgement; captures: Task["captures"]; evidence: LabelledText[]; work?: Work }
  /** The watched branch has moved. Without `work`, the change does not apply to its head, and `evidence` shows it. */
  | {
      type: "base_moved";
      base: NonNullable<Task["base"]>;
      reason: string;
      work?: Work;
      start?: Work;
      evidence?: LabelledText[];
    }
  /** The watched branch no longer holds the base, as after a force-push. */
  | { type: "base_dropped"; reason: string }
  | { type: "offer_recorded"; offer: Work; warning?: Warning; as?: Task["offered_as"] }
  /** Its push has failed, and the commit is to be made anew. */
  | { type: "offer_unsent" }
  | { type: "offer_refused"; reason: string; trouble: string }
  | { type: "offered"; url: string | null }
  | { type: "withdrawn"; reason: string }
  | { type: "replanned"; plan: Plan };

export type TaskEvent = OutsideEvent | (HolderEvent & { fence: number });

/** A refusal is a sentence for a person. */
export type Transition = { ok: true; task: Task } | { ok: false; refusal: string };
