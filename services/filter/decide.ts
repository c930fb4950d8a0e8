import { isOwnBranch } from "#shared/domain/branch-name.js";
import { type FilterState, foldRepeats, type Lane, REPLACED_REASON, refOf } from "#shared/domain/filter.js";
import { causeOfKind, type Decision, isOwnSession, type Signal, type SignalOutcome } from "#shared/domain/signal.js";
import type { Reading } from "#shared/domain/signal-body.js";
import { digest, type FilterMemory, memorize, recall, slotOf } from "./memory.js";
import {
  applyRules,
  type Candidate,
  type FilterRules,
  type IsGreen,
  type Moment,
  momentAt,
  nextReleaseAt,
  recordPass,
  releaseDue,
} from "./rules.js";

const MAX_HELD = 1_000;
/** A batch's rows are stored with the state, so a batch whose rows are larger is cut short. */
const MAX_ROW_BYTES = 192 * 1024;
/** A batch this large is a storm, and its repeats are folded before they are stored. */
const STORM_SIZE = 50;
const SUMMARY_SHOWN = 200;

export interface Arrival {
  lane: Lane;
  sequence: number;
  reading: Reading;
}

export interface SignalBatch {
  /** In stream order within each lane. Those that the state has already decided are skipped. */
  arrivals: Arrival[];
  nowMs: number;
  isGreen: IsGreen;
}

export interface Decided {
  /** Its cursors say how many of the arrivals it took, and `pending` holds the outputs, if there are any. */
  state: FilterState;
  /** Each arrival counts once, and a held signal once more when it is released. */
  tally: Record<SignalOutcome, number>;
}

type SignalVerdict = { outcome: SignalOutcome; reason: string; replaces?: string | undefined };

/** The whole filter: a pure function of the rules, the state, the signals and the time. */
export function decide(rules: FilterRules, state: FilterState, batch: SignalBatch): Decided {
  const moment = momentAt(rules, batch.nowMs);
  const memory = recall(state, batch.nowMs);
  const at = new Date(batch.nowMs).toISOString();
  const cursors = { ...state.cursors };
  const tally = { passed: 0, held: 0, dropped: 0, rejected: 0 };

  const released = releaseDue(memory, moment, batch.isGreen);
  for (const { outcome } of released) tally[outcome] += 1;
  // While more are due than one batch may release, newcomers must not take their room.
  const backlog = released.length > 0 && nextReleaseAt(memory, moment) === batch.nowMs;

  const decisions = new Map<string, Decision>();
  const replaced: string[] = [];
  for (const { lane, sequence, reading } of backlog ? [] : batch.arrivals) {
    if (sequence <= cursors[lane]) continue;
    cursors[lane] = sequence;
    const ref = refOf(lane, sequence);
    const admission: SignalVerdict = reading.ok
      ? admit(reading.signal, ref, memory, moment)
      : { outcome: "rejected", reason: reading.reason };
    decisions.set(ref, decisionOn(reading.signal, { ref, at, outcome: admission.outcome, reason: admission.reason }));
    tally[admission.replaces ? "dropped" : admission.outcome] += 1;
    if (!admission.replaces) continue;
    const older = decisions.get(admission.replaces);
    if (older) Object.assign(older, { outcome: "dropped", reason: REPLACED_REASON });
    else replaced.push(admission.replaces);
  }

  const rows = decisions.size < STORM_SIZE ? [...decisions.values()] : foldRepeats([...decisions.values()], 1);
  const share = MAX_ROW_BYTES / Buffer.byteLength(JSON.stringify(rows));
  if (share < 1 && batch.arrivals.length > 1) {
    const fitting = Math.max(1, batch.arrivals.length * share * 0.9);
    return decide(rules, state, { ...batch, arrivals: batch.arrivals.slice(0, fitting) });
  }
  const batches = state.batches + 1;
  const pending = rows.length + released.length > 0 ? { batch: batches, at, released, rows, replaced } : null;
  const next_release_ms = nextReleaseAt(memory, moment);
  return { state: { v: 1, batches, cursors, ...memorize(memory), next_release_ms, pending }, tally };
}

export function decisionOn(
  { id, kind, repo, key, session, summary }: Signal,
  { ref, outcome, reason, at }: Pick<Decision, "ref" | "outcome" | "reason" | "at">,
): Decision {
  const shown = summary.length > SUMMARY_SHOWN ? `${summary.slice(0, SUMMARY_SHOWN)}…` : summary;
  return { id, kind, repo, key, session, outcome, reason, tasks: [], at, count: 1, summary: shown, ref };
}

function admit(signal: Signal, ref: string, memory: FilterMemory, moment: Moment): SignalVerdict {
  // An id that stands in for a missing one cannot repeat. The lane is in the digest so that no outsider can use up the
  // id of a watched check.
  const id = signal.id === ref ? undefined : digest(signal.check ? "check" : "public", signal.id);
  if (id && (memory.passedIds.has(id) || memory.seenIds.has(id))) {
    return { outcome: "dropped", reason: "A duplicate: a signal with this id has already been decided." };
  }
  const admission = admitNew(signal, ref, memory, moment);
  if (id) (admission.outcome === "passed" || signal.check ? memory.passedIds : memory.seenIds).set(id, moment.nowMs);
  return admission;
}

function admitNew(signal: Signal, ref: string, memory: FilterMemory, moment: Moment): SignalVerdict {
  const ownWork = whyOwnWork(signal, moment.rules);
  if (ownWork) return { outcome: "dropped", reason: ownWork };

  const { kind, repo, session, key, check } = signal;
  const candidate: Candidate = { kind, clock: digest(kind, repo, session, key) };
  if (check) candidate.check = { name: check.name, failure: digest(check.commit, check.last_green) };
  const result = applyRules(candidate, memory, moment);
  if (result.outcome === "passed") {
    recordPass(candidate, memory, moment);
    return { outcome: "passed", reason: "Passed." };
  }
  if (result.outcome === "dropped") return { outcome: "dropped", reason: result.reason };

  const slot = slotOf(candidate);
  const older = memory.held.get(slot);
  if (!older && !check && memory.held.size >= MAX_HELD) {
    return { outcome: "dropped", reason: "It could not be held, because 1,000 signals already are." };
  }
  // The newest takes the older one's place in the queue, or a key that keeps repeating would never reach the front.
  const since_ms = older?.since_ms ?? moment.nowMs;
  memory.held.set(slot, { ref, kind, repo, clock: candidate.clock, check: candidate.check, since_ms });
  return { outcome: "held", reason: result.reason, replaces: older?.ref };
}

const REF_PREFIX = /^(refs\/heads\/|(refs\/remotes\/)?origin\/)/;

/** Says why a signal is only about Nightkeep's own work, if it is. Acting on those would never end. */
function whyOwnWork(
  { kind, key, session, data, check }: Signal,
  { branchPrefixes = [] }: FilterRules,
): string | undefined {
  if (check) return undefined;
  const isOwn = (name: string) => isOwnBranch(name) || branchPrefixes.some((prefix) => isOwnBranch(name, prefix));
  if (
    [key, data.branch, data.ref, data.head_branch].some(
      (name) => typeof name === "string" && isOwn(name.replace(REF_PREFIX, "")),
    )
  ) {
    return "Nightkeep's own echo: it is about a nightkeep/ branch.";
  }
  if (isOwnSession(session)) return "Nightkeep's own echo: it is from a session of one of its agents.";
  if (kind === "task_failed" && typeof data.caused_by === "string" && causeOfKind(data.caused_by) === "failure") {
    return "Nightkeep's own echo: the task that failed was itself caused by a failure.";
  }
  return undefined;
}
