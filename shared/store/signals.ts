import { z } from "zod";
import { decode } from "#shared/bus/codec.js";
import type { Bus } from "#shared/bus/connect.js";
import { backlogOf, type ConsumerSpec, type Consuming, consume } from "#shared/bus/consume.js";
import { recordStore } from "#shared/bus/records.js";
import { publish, readStream, type StreamSpec, streamState } from "#shared/bus/stream.js";
import {
  type DecisionPage,
  decisionPageSchema,
  decisionsIn,
  filterStateSchema,
  INITIAL_FILTER_STATE,
  LANES,
  type Lane,
} from "#shared/domain/filter.js";
import {
  type Decision,
  normalizeKind,
  type PassedSignal,
  passedSignalSchema,
  type Signal,
  signalSchema,
} from "#shared/domain/signal.js";

export const SIGNAL_PREFIX = "nightkeep.signal.";
const CHECK_SUBJECT = "nightkeep.red-check";
const PASSED_SUBJECT = "nightkeep.passed";
const DECISION_SUBJECT = "nightkeep.decision";
const DAY_MS = 86_400_000;
const PAGES_READ_AT_ONCE = 500;
const MAX_REASON_LENGTH = 2000;

export const INBOXES: Record<Lane, StreamSpec> = {
  public: { name: "NIGHTKEEP_SIGNALS", subjects: [`${SIGNAL_PREFIX}>`], kind: "inbox", maxMessages: 1_000_000 },
  check: { name: "NIGHTKEEP_RED_CHECKS", subjects: [CHECK_SUBJECT], kind: "inbox", maxMessages: 100_000 },
};

const PLANNER: ConsumerSpec = {
  name: "planner",
  stream: {
    name: "NIGHTKEEP_PASSED_SIGNALS",
    subjects: [PASSED_SUBJECT],
    kind: "queue",
    maxMessages: 200_000,
    // A filter that died while publishing may be down for long before it publishes the same again.
    duplicateWindowMs: 7 * DAY_MS,
  },
};

const DECISIONS: StreamSpec = {
  name: "NIGHTKEEP_DECISIONS",
  subjects: [DECISION_SUBJECT],
  kind: "log",
  maxMessages: 5000,
};

export const storedSignalSchema = z.object({ v: z.literal(1), signal: signalSchema });

export const FILTER_STATE_KEY = "state";

export const filterStore = recordStore("filter", filterStateSchema);

export interface SignalBody {
  /** Sending the same id again is harmless. */
  id: string;
  repo?: string | null | undefined;
  key?: string | null | undefined;
  session?: string | null | undefined;
  summary?: string | undefined;
  data?: Record<string, unknown> | undefined;
}

/** Publishes to `nightkeep.signal.<kind>`, as anyone may. */
export async function sendSignal(bus: Bus, kind: string, body: SignalBody): Promise<void> {
  await publish(bus, INBOXES.public, SIGNAL_PREFIX + normalizeKind(kind), body, encodeURIComponent(body.id));
}

/** Publishes a watched check's failure in its own lane. */
export async function sendRedCheck(bus: Bus, signal: Signal): Promise<void> {
  await publish(bus, INBOXES.check, CHECK_SUBJECT, { v: 1, signal }, encodeURIComponent(signal.id));
}

export async function publishPassed(bus: Bus, passed: PassedSignal): Promise<void> {
  await publish(bus, PLANNER.stream, PASSED_SUBJECT, passed, passed.ref);
}

/** Hands each passed signal to one copy of the planner, at least once, until the signal aborts. */
export function consumePassed(
  bus: Bus,
  options: Consuming,
  handle: (passed: PassedSignal) => Promise<void>,
): Promise<void> {
  return consume(bus, PLANNER, { ...options, schema: passedSignalSchema }, handle);
}

/** Passed signals that the planner has not finished with. */
export function passedBacklog(bus: Bus): Promise<number> {
  return backlogOf(bus, PLANNER);
}

export async function appendDecisions(bus: Bus, page: DecisionPage): Promise<void> {
  await publish(bus, DECISIONS, DECISION_SUBJECT, page, page.type === "batch" ? `batch-${page.batch}` : undefined);
}

/** Adds what came of a passed signal to its decision. A later call for the same `ref` replaces an earlier one. */
export function explainDecision(bus: Bus, ref: string, result: { tasks: string[]; reason: string }): Promise<void> {
  const reason = result.reason.slice(0, MAX_REASON_LENGTH);
  return appendDecisions(bus, { v: 1, type: "explanation", ref, tasks: result.tasks, reason });
}

/** Newest first. */
export async function listDecisions(bus: Bus, limit: number): Promise<Decision[]> {
  const { firstSequence, lastSequence, messages } = await streamState(bus, DECISIONS);
  let pages: DecisionPage[] = [];
  let decisions: Decision[] = [];
  for (let end = lastSequence + 1; messages > 0 && end > firstSequence && decisions.length < limit; ) {
    const fromSequence = Math.max(firstSequence, end - PAGES_READ_AT_ONCE);
    const older = await readStream(bus, DECISIONS, { fromSequence, limit: end - fromSequence });
    pages = [...older.map(({ data, sequence }) => decode(decisionPageSchema, data, `Decision ${sequence}`)), ...pages];
    decisions = decisionsIn(pages);
    end = fromSequence;
  }
  return decisions.slice(0, limit);
}

/** Changes whenever `listDecisions` would. */
export async function decisionsRevision(bus: Bus): Promise<number> {
  return (await streamState(bus, DECISIONS)).lastSequence;
}

/** `settled` means that nothing is undecided, unpublished or due for release. */
export async function filterProgress(bus: Bus, nowMs: number) {
  const state = (await filterStore(bus).get(FILTER_STATE_KEY)) ?? INITIAL_FILTER_STATE;
  let undecided = 0;
  for (const lane of LANES) undecided += (await streamState(bus, INBOXES[lane])).lastSequence - state.cursors[lane];
  const isReleaseDue = state.next_release_ms !== null && state.next_release_ms <= nowMs;
  return { undecided, held: state.held.length, settled: undecided <= 0 && !state.pending && !isReleaseDue };
}
