import { formatSpend, formatTokens, formatUsd } from "#shared/app/figures.js";
import type { Style } from "#shared/base/terminal-text.js";
import { counted } from "#shared/base/text.js";
import type { Budget, Usage } from "#shared/domain/budget.js";
import { markedSummary } from "#shared/domain/task/account.js";
import type { PublicTask } from "#shared/domain/task/task.js";
import { answerCommand, pendingApprovals, type Task, type TaskState } from "#shared/domain/task/task.js";
import { paint } from "../output.js";
import { facts, paragraphs } from "./layout.js";

const STYLES: Record<TaskState, Style> = {
  queued: "blue",
  running: "cyan",
  verifying: "cyan",
  waiting: "yellow",
  offered: "green",
  merged: "magenta",
  declined: "dim",
  done: "green",
  failed: "red",
  cancelled: "dim",
};

export function paintState({ state, waiting_for }: Pick<PublicTask, "state" | "waiting_for">): string {
  return paint(STYLES[state], waiting_for ? `${state} for ${waiting_for}` : state);
}

/** Where a task stands. With its record, also its report, its cost and the commands that come next. */
export function taskOutcome(task: PublicTask, record?: Task): string {
  const headline = `Task ${paint("bold", task.id)} is ${paintState(task)}. ${task.reason}`;
  if (!record) return headline;
  const answers = pendingApprovals(record).map(({ id }) => `nightkeep approve ${id}  (or deny)`);
  if (task.waiting_for === "answer") answers.push(answerCommand(task));
  const warnings = task.warnings.map(({ detail }) => `${paint("yellow", "Warning:")} ${detail}`).join("\n");
  const look = `nightkeep ${task.state === "offered" ? "diff" : "show"} ${task.id}`;
  const details = facts({ review: task.url, used: usageLine(task.usage), next: [look, ...answers].join("\n") });
  return paragraphs(headline, warnings, markedSummary(record), details);
}

/** Such as "tools 3/15 · in 5,200/400,000 · out 310/20,000 · $0.02". */
export function budgetLine(used: Usage, limit: Budget): string {
  const share = (cap: keyof Budget) => `${formatTokens(used[cap])}/${formatTokens(limit[cap])}`;
  const parts = [`tools ${share("tool_calls")}`, `in ${share("input_tokens")}`, `out ${share("output_tokens")}`];
  return [...parts, ...(used.usd > 0 ? [formatUsd(used.usd)] : [])].join(" · ");
}

export function usageLine(usage: Usage): string {
  return `${counted(usage.tool_calls, "tool call")}, ${formatSpend(usage)}`;
}
