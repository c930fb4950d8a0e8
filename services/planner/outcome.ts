import type { Ruling } from "./duplicates.js";

/** What came of a signal, or of one means of dealing with it. */
export interface Outcome {
  /** The tasks that were created for it. */
  tasks: string[];
  /** Sentences for a person. */
  reason: string;
}

export function noTask(reason: string): Outcome {
  return { tasks: [], reason };
}

/** A task that an earlier delivery of the same signal created is still that signal's. */
export function outcomeOf(ruling: Ruling, signalId: string, who: string): Outcome {
  const { id, origin } = ruling.task;
  if (ruling.isNew || origin.signal_id === signalId) return { tasks: [id], reason: `${who} started task ${id}.` };
  return noTask(`${who} started nothing. ${ruling.reason}`);
}

export function combined(outcomes: Outcome[]): Outcome {
  const reasons = new Set(outcomes.map(({ reason }) => reason).filter(Boolean));
  return { tasks: [...new Set(outcomes.flatMap(({ tasks }) => tasks))], reason: [...reasons].join(" ") };
}
