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

export function combined(outcomes: Outcome[]): Outcome {
  const reasons = new Set(outcomes.map(({ reason }) => reason).filter(Boolean));
  return { tasks: [...new Set(outcomes.flatMap(({ tasks }) => tasks))], reason: [...reasons].join(" ") };
}
