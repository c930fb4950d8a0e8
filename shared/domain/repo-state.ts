import { z } from "zod";
import { clip } from "#shared/base/text.js";
import { type CheckResult, checkResultSchema } from "./check.js";
import { redCheckSchema } from "./signal.js";

const MAX_ASKS_REMEMBERED = 100;
/** For all of a report's checks together, which keeps the record inside one message. */
const MAX_OUTPUT_CHARS = 64_000;

const count = z.number().int().nonnegative();

/** The verifier's answer to every ask up to `asked`, which it must read before it fetches. */
const reportSchema = z.discriminatedUnion("outcome", [
  z.object({
    outcome: z.literal("checked"),
    asked: count,
    branch: z.string(),
    commit: z.string(),
    /** A digest of the repo's tags, which checks may read. */
    tags: z.string().optional(),
    results: z.array(checkResultSchema),
  }),
  /** The repo has no commits yet. */
  z.object({ outcome: z.literal("empty"), asked: count }),
  z.object({ outcome: z.literal("unreachable"), asked: count, reason: z.string() }),
]);
export type HeadReport = z.infer<typeof reportSchema>;

/** One check's history on the watched branch. An error says nothing about the code, so it changes only `outcome`. */
const streakSchema = z.object({
  name: z.string(),
  outcome: checkResultSchema.shape.outcome,
  last_green: z.string().nullable(),
  /** Null unless the last result that was not an error is red. */
  red: redCheckSchema.nullable(),
  /** The `asked` of the report that first gave `red` its present commit. */
  red_since_ask: count,
});
export type Streak = z.infer<typeof streakSchema>;

export const repoStateSchema = z.object({
  v: z.literal(1),
  /** Counts the asks for checks. */
  asked: count,
  /** The latest ask that cached results will not do for. */
  asked_fresh: count,
  /** Who made which of the recent asks. */
  askers: z.array(z.tuple([z.string(), count])),
  report: reportSchema.nullable(),
  /** From the latest report that reached the repo. */
  head: z.object({ branch: z.string(), commit: z.string() }).nullable(),
  streaks: z.array(streakSchema),
  /** The `asked` of the latest report whose red checks and faults signal-source has announced. */
  announced: count,
  /** While checks end in errors: how many reports in a row, and when to ask again. */
  retry: z.object({ errors: count, at_ms: z.number() }).nullable(),
});
export type RepoState = z.infer<typeof repoStateSchema>;

export const UNSEEN_REPO: RepoState = {
  v: 1,
  asked: 0,
  asked_fresh: 0,
  askers: [],
  report: null,
  head: null,
  streaks: [],
  announced: 0,
  retry: null,
};

export interface Ask {
  /** Run the checks even where their results are cached. */
  fresh?: boolean;
  /** Asking again under the same name changes nothing. */
  by?: string;
}

export function answeredUpTo(state: RepoState): number {
  return state.report?.asked ?? 0;
}

/** What the verifier has to answer, if anything. */
export function openAsk(state: RepoState): { asked: number; fresh: boolean } | undefined {
  const answered = answeredUpTo(state);
  return state.asked > answered ? { asked: state.asked, fresh: state.asked_fresh > answered } : undefined;
}

export function withAsk(state: RepoState, { fresh, by }: Ask = {}): RepoState {
  if (state.askers.some(([name]) => name === by)) return state;
  const asked = state.asked + 1;
  const askers: RepoState["askers"] = by ? [...state.askers, [by, asked]] : state.askers;
  return {
    ...state,
    asked,
    asked_fresh: fresh ? asked : state.asked_fresh,
    askers: askers.slice(-MAX_ASKS_REMEMBERED),
  };
}

/** Streaks move in the same write as the report, so a green head between two red ones is never missed. */
export function withReport(state: RepoState, report: HeadReport): RepoState {
  if (report.asked <= answeredUpTo(state)) return state;
  if (report.outcome === "unreachable") return { ...state, report };
  if (report.outcome === "empty") return { ...state, report, head: null, streaks: [] };
  const { branch, commit, asked } = report;
  const share = Math.floor(MAX_OUTPUT_CHARS / report.results.length);
  const results = report.results.map((result) => ({ ...result, output: clip(result.output, share) }));
  const before = new Map(state.head?.branch === branch ? state.streaks.map((streak) => [streak.name, streak]) : []);
  const streaks = results.map((result) => extendStreak(before.get(result.name), result, commit, asked));
  return { ...state, report: { ...report, results }, head: { branch, commit }, streaks };
}

function extendStreak(
  before: Streak | undefined,
  { name, outcome }: CheckResult,
  commit: string,
  asked: number,
): Streak {
  const streak: Streak = { name, last_green: null, red: null, red_since_ask: 0, ...before, outcome };
  if (outcome === "pass") return { ...streak, last_green: commit, red: null };
  if (outcome === "error" || streak.red?.commit === commit) return streak;
  // A commit that was green and is red on a fresh run leaves nothing to bisect.
  const last_green = streak.last_green === commit ? null : streak.last_green;
  const red = { name, commit, first_red: streak.red?.first_red ?? commit, last_green };
  return { ...streak, last_green, red, red_since_ask: asked };
}
