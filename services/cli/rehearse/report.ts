import { firstLine, formatSpend } from "#shared/app/figures.js";
import { counted } from "#shared/base/text.js";
import { addUsage, NO_USAGE } from "#shared/domain/budget.js";
import type { Task } from "#shared/domain/task/task.js";
import { paint } from "../output.js";
import { indented, paragraphs, section } from "../render/layout.js";
import { table } from "../table.js";
import type { PastFix } from "./past-fixes.js";
import type { Mode } from "./replay.js";

const OUTCOMES = {
  offered: "offered",
  warned: "offered with a warning",
  needs_approval: "held for approval",
  needs_answer: "stopped with a question",
  rejected: "rejected by a gate",
  failed: "failed",
  flaky: "flaky or green",
  not_tried: "not tried",
};
type Outcome = keyof typeof OUTCOMES;

function outcomeOf(task: Task | undefined): Outcome {
  if (!task) return "not_tried";
  const { state, waiting_for, judgement } = task;
  if (state === "offered") return judgement?.warnings.length ? "warned" : "offered";
  if (waiting_for === "approval") return "needs_approval";
  if (waiting_for === "answer") return "needs_answer";
  if (state === "failed") return judgement?.outcome === "fail" ? "rejected" : "failed";
  return state === "done" || state === "cancelled" ? "flaky" : "not_tried";
}

/** One replay, as `--json` gives it. Without a task, `reason` says why there was none. */
export function rowOf(fix: PastFix, task: Task | undefined, { seconds = 0, reason = "" }) {
  const { gates = [], causes = [], warnings = [] } = task?.judgement ?? {};
  return {
    commit: fix.commit,
    subject: fix.subject,
    check: fix.check,
    task: task?.id ?? null,
    base: task?.base?.commit ?? null,
    outcome: outcomeOf(task),
    reason: task?.reason ?? reason,
    gates,
    approvals: causes,
    warnings,
    attempts: task?.attempts ?? 0,
    usage: task?.usage ?? NO_USAGE,
    seconds,
  };
}
export type Row = ReturnType<typeof rowOf>;

export function reportOf(
  about: { repo: string; mode: Mode; most: { tokens: number; usd: number }; tried: number },
  commits: Row[],
) {
  const counts = Object.keys(OUTCOMES).map(
    (outcome) => [outcome, commits.filter((row) => row.outcome === outcome).length] as const,
  );
  const usage = commits.reduce((sum, row) => addUsage(sum, row.usage), NO_USAGE);
  return { v: 1, ...about, commits, totals: { commits: commits.length, ...Object.fromEntries(counts), usage } };
}

export function describeRow({ outcome }: Row): string {
  return paint(
    outcome === "offered" ? "green" : outcome === "rejected" || outcome === "failed" ? "red" : "yellow",
    OUTCOMES[outcome],
  );
}

export function renderReport({ mode, commits, totals: { usage } }: ReturnType<typeof reportOf>): string {
  const hasAgent = mode === "agent";
  const rows = commits.map((row) => [
    row.commit.slice(0, 8),
    describeRow(row),
    ...(hasAgent ? [row.attempts, formatSpend(row.usage)] : []),
    `${row.seconds} s`,
    firstLine(row.subject, 70),
  ]);
  const details = commits
    .filter(({ outcome }) => outcome !== "offered")
    .map(({ commit, outcome, reason, warnings }) => {
      const lines = [...warnings.map(({ detail }) => detail), ...(outcome === "warned" ? [] : [reason])];
      return `${commit.slice(0, 8)}\n${indented(lines.map((line) => firstLine(line, 300)).join("\n"))}`;
    });
  const countOf = (outcome: string) => commits.filter((row) => row.outcome === outcome).length;
  const counts = Object.entries(OUTCOMES).flatMap(([outcome, words]) =>
    countOf(outcome) > 0 ? `${countOf(outcome)} ${words}` : [],
  );
  const offers = countOf("offered") + countOf("warned");
  const each = {
    input_tokens: usage.input_tokens / offers,
    output_tokens: usage.output_tokens / offers,
    usd: usage.usd / offers,
  };
  const cost = `It spent ${formatSpend(usage)}${offers > 0 ? `, which is ${formatSpend(each)} for each offer` : ""}.`;
  return `\n${paragraphs(
    table(["commit", "outcome", ...(hasAgent ? ["attempts", "cost"] : []), "time", "subject"], rows),
    section("Why", details.join("\n")),
    `Of ${counted(commits.length, hasAgent ? "past bug" : "real change")}: ${counts.join(", ")}. ${hasAgent ? cost : "No model was asked."}`,
  )}`;
}
