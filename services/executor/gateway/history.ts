import type { Cap } from "#shared/domain/budget.js";
import type { ProviderFailure } from "#shared/model/failure.js";

export type RequestFault =
  { ended: "cap"; cap: Cap } | { ended: "provider"; failure: ProviderFailure } | { ended: "error"; reason: string };

/** Agents mend some faults themselves, by asking again or asking differently. They get this many tries. */
const MAX_FAULTS_IN_A_ROW = 3;

/** What the gateway saw of one run. The run's outcome is taken from here, as agents misreport their own. */
export class RunHistory {
  /** Why the latest request got no reply. */
  fault: RequestFault | undefined;
  /** No further request is forwarded. */
  isClosed = false;
  replies = 0;
  /** The latest words of the model. */
  text = "";
  /** The latest reply asked for no tool, which is how a model says that it is done. */
  hasAnswered = false;
  /** A call was dropped at the cap, and no report has been given since. */
  wasCutShort = false;
  /** The ids of calls that were let through and whose results have not come back. */
  readonly runningCalls = new Set<string>();
  #faultsInARow = 0;

  noteFault(fault: RequestFault): void {
    const kind = fault.ended === "provider" ? fault.failure.kind : fault.ended;
    const isFinal = kind === "cap" || kind === "rate_limited" || kind === "unauthorized";
    this.fault = fault;
    this.isClosed = isFinal || ++this.#faultsInARow >= MAX_FAULTS_IN_A_ROW;
  }

  noteReply(text: string, callIds: string[], droppedCalls: number): void {
    this.fault = undefined;
    this.#faultsInARow = 0;
    this.replies += 1;
    this.text = text || this.text;
    this.hasAnswered = callIds.length + droppedCalls === 0;
    this.wasCutShort = droppedCalls > 0;
    for (const id of callIds) this.runningCalls.add(id);
  }
}

export function describeFault(fault: RequestFault): string {
  if (fault.ended === "cap") return `The budget's ${fault.cap.replace("_", " ")} are used up.`;
  return fault.ended === "provider" ? fault.failure.message : fault.reason;
}
