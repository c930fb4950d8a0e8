import type { QueueEntry } from "./queue-entry.js";

export interface Restraints {
  mode: "work" | "observe";
  paused: boolean;
  maxOpenOffers: number;
}

/** Why a task that is ready may not go on, as a sentence. Undefined where it may. */
export function heldBackBy(entry: QueueEntry, queue: QueueEntry[], restraints: Restraints): string | undefined {
  const { mode, paused, maxOpenOffers } = restraints;
  if (mode === "observe" && entry.stage !== "baseline" && entry.stage !== "verify") {
    return 'It is planned, but with mode = "observe" no step runs and nothing is pushed.';
  }
  if (entry.stage !== "execute" && entry.stage !== "replan") return undefined;
  if (paused) return "Nightkeep is paused. `nightkeep resume` lets it go on.";
  if (entry.has_started || entry.source === "person" || entry.fixes !== null) return undefined;
  const offers = queue.filter(({ repo, state }) => repo === entry.repo && state === "offered").length;
  return offers >= maxOpenOffers ? `Its repo has ${offers} open offers. It starts when there are fewer.` : undefined;
}
