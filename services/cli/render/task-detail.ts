import { firstLine } from "#shared/app/figures.js";
import type { TaskDetail } from "#shared/app/tasks.js";
import type { Style } from "#shared/base/terminal-text.js";
import { clip } from "#shared/base/text.js";
import { AGENTS_WORDS } from "#shared/domain/task/account.js";
import { answerCommand } from "#shared/domain/task/task.js";
import type { Gate, Warning } from "#shared/domain/verdict.js";
import { paint } from "../output.js";
import { facts, indented, localMinute, localTime, paragraphs, section } from "./layout.js";
import { budgetLine, paintState, usageLine } from "./task-state.js";

/** `--json` and `logs` have the rest. */
const MAX_OUTPUT_CHARS = 1500;

const GOOD = ["done", "pass", "approved", "used"];
const BAD = ["failed", "fail", "denied"];

function marked(word: string): string {
  const style: Style = GOOD.includes(word) ? "green" : BAD.includes(word) ? "red" : "yellow";
  return paint(word === "skipped" ? "dim" : style, word.padEnd(8));
}

function entry(head: string, ...details: (string | null)[]): string {
  return [head.trimEnd(), ...details.flatMap((text) => (text?.trim() ? [indented(text, 9)] : []))].join("\n");
}

export function renderGates(gates: Gate[]): string {
  return gates.map(({ name, outcome, evidence }) => entry(`${marked(outcome)} ${name}`, evidence)).join("\n");
}

export function renderWarnings(warnings: Warning[]): string {
  return warnings.map(({ label, detail }) => `${paint("yellow", label)}: ${detail}`).join("\n");
}

function renderStep(step: TaskDetail["steps"][number], summary: string | null): string {
  const { id, state, action, tier, depends_on, description, reason, output } = step;
  const about = [action, `tier ${tier}`, ...(depends_on.length > 0 ? [`after ${depends_on.join(", ")}`] : [])];
  const head = `${marked(state)} ${id} ${paint("dim", `(${about.join("; ")})`)} ${description ?? ""}`;
  return entry(head, reason, output && output !== summary ? clip(output, MAX_OUTPUT_CHARS) : null);
}

function renderApproval({ id, state, question, causes, artifact, expires_at }: TaskDetail["approvals"][number]) {
  const isOpen = state === "pending";
  const deadline = expires_at ? `; denied if unanswered at ${localMinute(expires_at)}` : "";
  return entry(
    `${marked(state)} ${id}`,
    question,
    ...causes.map(({ label, detail }) => `${label}: ${detail}`),
    isOpen ? artifact : null,
    isOpen ? `nightkeep approve ${id}  (or deny${deadline})` : null,
  );
}

function renderRevision({ cause, request, outcome, commit }: TaskDetail["revision_history"][number]): string {
  const result = commit ? `pushed ${commit.slice(0, 12)}` : outcome === null ? "under way" : "changed nothing";
  return entry(`${cause.padEnd(8)} ${result}`, request, outcome);
}

export function renderDetail(task: TaskDetail): string {
  const { base, budget, origin } = task;
  const cause = origin.skill ?? origin.backlog_id ?? origin.signal_kind;
  const history = task.history.map(
    ({ at, kind, detail }) => `${paint("dim", localTime(at))}  ${kind.padEnd(14)} ${firstLine(detail, 160)}`,
  );
  return paragraphs(
    facts({
      task: paint("bold", task.id),
      goal: task.goal,
      state: `${paintState(task)}\n${task.reason}`,
      next: task.waiting_for === "answer" ? answerCommand(task) : null,
      wakes: task.wake_at && localTime(task.wake_at),
      repo: base ? `${task.repo}, from ${base.branch} at ${base.commit.slice(0, 12)}` : task.repo,
      source: `${task.source}${cause ? ` (${cause})` : ""}; type ${task.type}; priority ${task.priority}`,
      note: task.note,
      branch: task.branch && `${task.branch} at ${task.commit?.slice(0, 12)}`,
      review: task.url,
      attempts: `${task.attempts} of ${task.max_attempts}`,
      budget: budget.used && budgetLine(budget.used, budget.limit),
      used: usageLine(task.usage),
    }),
    section("Warnings", renderWarnings(task.warnings)),
    section(task.is_agents_summary ? `Summary, ${AGENTS_WORDS}` : "Summary", task.summary),
    section("To merge it, in your checkout", task.merge_commands.join("\n")),
    section("Closing comment", task.closing_comment),
    section("Revisions", task.revision_history.map(renderRevision).join("\n")),
    section("Steps", task.steps.map((step) => renderStep(step, task.summary)).join("\n")),
    section("Gates", renderGates(task.gates)),
    section("Approvals", task.approvals.map(renderApproval).join("\n")),
    section("Captures (the dashboard shows them)", task.captures.map(({ name }) => name).join("\n")),
    section("Plan", task.plan),
    section("History", history.join("\n")),
  );
}
