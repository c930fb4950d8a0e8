import { clip } from "#shared/base/text.js";
import type { Budget } from "#shared/domain/budget.js";
import { asData, DATA_RULE } from "#shared/model/conversation.js";
import { CLAIM_RULES } from "./claims.js";
import type { Brief } from "./job.js";

/** Room for all that is accepted: the largest plan, a goal and a note. The attempt's budget is the tighter bound. */
const MAX_GOAL_CHARS = 320_000;
const MAX_LIST_CHARS = 4000;
const MAX_DATA_ITEMS = 40;
const MAX_DATA_CHARS = 32_000;

const SETTING =
  "You work unattended on the git repository in /workspace, inside a sandbox with no network. " +
  "Your budget is hard: every reply and tool call counts, so do several things in each.";

const RULES: Record<Brief["type"], string> = {
  implementation: `Reach the goal with the smallest sound change, within the scope.
- Mend the cause. Never delete, skip or weaken tests or checks, and never special-case them: your change is verified separately, against the original ones. Adding tests is welcome.
- Leave your changes in the files. Do not commit or push, and keep scratch files in $HOME.
${CLAIM_RULES}`,
  research: `The repository is read-only. Look into the goal, then answer without a tool call: that answer is your report.
Put the findings first, name files and lines, and say what you could not confirm.`,
};

const TITLE = "a commit title under 70 characters that says what changed";
const HOW_TO_END = {
  withTool: `- The evidence often has all the lines that you need: then edit at once. Call finish in the same reply as your last edit, with ${TITLE}, a brief summary of the whole change, and a test command as its check. Either line above goes in the summary.`,
  inWords: `- When you are done, answer without a tool call. Its first line is ${TITLE}. After a blank line, say briefly what you changed and why, with either line above if it applies.`,
};

export const ASK_FOR_REPORT = "No tool calls are left. Write your report now, from what you have found.";

/** The same for every task of a type, so that providers can cache it. */
export function instructionsFor(type: Brief["type"], { hasFinishTool = false } = {}): string {
  const ending = type === "implementation" ? [HOW_TO_END[hasFinishTool ? "withTool" : "inWords"]] : [];
  return [SETTING, RULES[type], ...ending, DATA_RULE].join("\n");
}

interface PromptFacts {
  budget: Budget;
  /** The repo's AGENTS.md. */
  repoGuide?: string | undefined;
  /** An earlier run was interrupted, and only its files survive. */
  isRestart: boolean;
}

export function taskPrompt(brief: Brief, { budget, repoGuide, isRestart }: PromptFacts): string {
  const section = (title: string, text: string | undefined) => (text ? [`# ${title}\n${text}`] : []);
  const list = (lines: string[]) => clip(lines.map((line) => `- ${line}`).join("\n"), MAX_LIST_CHARS);
  const services = brief.services?.join(", ");
  const { tool_calls, output_tokens, input_tokens } = budget;
  return [
    ...section("The repository's AGENTS.md", repoGuide),
    ...section("Goal", clip(brief.goal, MAX_GOAL_CHARS)),
    ...section("Scope", list(brief.scope) || "The whole repository."),
    ...section("Checks", list(brief.checks.map(({ name, run }) => `${name}: ${run}`))),
    ...section("Services", services && `The sandbox starts these afresh for each new shell: ${services}.`),
    ...section("Evidence", evidence(brief.data)),
    ...section("So far", isRestart ? "An earlier run was interrupted. What it changed is still in the files." : ""),
    ...section("Budget", `${tool_calls} tool calls, ${output_tokens} output tokens, ${input_tokens} input tokens.`),
  ].join("\n\n");
}

/** Short items stay whole, and the long ones share what room is left. */
function evidence(data: Brief["data"]): string {
  const items = data.slice(0, MAX_DATA_ITEMS);
  const lengths = items.map(({ text }) => text.length).sort((a, b) => a - b);
  let room = MAX_DATA_CHARS;
  let share = room;
  for (const [index, length] of lengths.entries()) {
    share = Math.floor(room / (lengths.length - index));
    if (length > share) break;
    room -= length;
  }
  const leftOut = data.length > items.length ? [`(${data.length - items.length} more items are left out.)`] : [];
  return [...items.map(({ label, text }) => asData(label, clip(text, share))), ...leftOut].join("\n");
}
