// The commands that list.
import { type Command, InvalidArgumentError, Option } from "commander";
import { firstLine, formatTokens, formatUsd } from "#shared/app/figures.js";
import { listTasks } from "#shared/app/tasks.js";
import { parseCount } from "#shared/base/quantity.js";
import type { Style } from "#shared/base/terminal-text.js";
import type { Decision, SignalOutcome } from "#shared/domain/signal.js";
import type { PublicTask } from "#shared/domain/task/task.js";
import { type AuditEntry, latestAudit } from "#shared/store/audit.js";
import { listDecisions } from "#shared/store/signals.js";
import { addExamples, paint, print, warn } from "../output.js";
import { localMinute, localTime } from "../render/layout.js";
import { paintState } from "../render/task-state.js";
import { table } from "../table.js";
import { configOrDefaults, withBus } from "../with-bus.js";

const MAX_COUNT = 1e9;

/** The `--limit` of every command that lists. */
function limitOption(): Option {
  return new Option("--limit <count>", "how many to show, newest first").default(200).argParser((text) => {
    const count = parseCount(text);
    if (!count) throw new InvalidArgumentError("Give a whole number, 1 or more.");
    return Math.min(count, MAX_COUNT);
  });
}

function renderTasks(tasks: PublicTask[]): string {
  if (tasks.length === 0) return 'There are no tasks yet. Submit one with `nightkeep run "GOAL"`.';
  return table(
    ["id", "created", "repo", "state", "cost", "goal"],
    tasks.map(({ usage, ...task }) => [
      task.id,
      localMinute(task.created_at),
      task.repo,
      paintState(task),
      usage.usd > 0 ? formatUsd(usage.usd) : `${formatTokens(usage.input_tokens + usage.output_tokens)} tok`,
      firstLine(task.goal),
    ]),
  );
}

export function defineTasks(command: Command): void {
  command.addOption(limitOption()).action(async ({ limit }: { limit: number }) => {
    const config = configOrDefaults();
    print(await withBus((bus) => listTasks(bus, config, limit, (problem) => warn(problem.message))), renderTasks);
  });
  addExamples(command, {
    "nightkeep tasks --limit 10": "see the latest ten",
    "nightkeep tasks --json | jq -r '.[] | select(.state == \"offered\") | .branch'": "list the branches to review",
  });
}

function renderAudit(entries: AuditEntry[]): string {
  if (entries.length === 0) return "The audit log is empty.";
  return table(
    ["at", "action", "task", "repo", "detail"],
    entries.map(({ at, action, task, repo, detail }) => [localTime(at), action, task, repo, firstLine(detail, 200)]),
  );
}

export function defineAudit(command: Command): void {
  command.addOption(limitOption()).action(async ({ limit }: { limit: number }) => {
    print(await withBus((bus) => latestAudit(bus, limit)), renderAudit);
  });
  addExamples(command, {
    "nightkeep audit --limit 50": "see what happened lately",
    "nightkeep audit --limit 5000 --json | jq '.[] | select(.action == \"push\")'": "list the pushes",
  });
}

const STYLES: Record<SignalOutcome, Style> = { passed: "green", held: "yellow", dropped: "dim", rejected: "red" };

const ABOUT_CHARS = 40;

/** A path is known by its end, and a sentence by its start. */
function shortAbout(text: string): string {
  const isLongPath = text.length > ABOUT_CHARS && text.includes("/") && !/\s/.test(text);
  return isLongPath ? `…${[...text].slice(1 - ABOUT_CHARS).join("")}` : firstLine(text, ABOUT_CHARS);
}

function renderSignals(decisions: Decision[]): string {
  if (decisions.length === 0) return "No signal has been decided yet.";
  return table(
    ["at", "kind", "repo", "about", "outcome", "tasks", "reason"],
    decisions.map(({ at, kind, repo, key, session, summary, outcome, count, tasks, reason }) => [
      localMinute(at),
      kind,
      repo,
      shortAbout(key ?? session ?? summary),
      paint(STYLES[outcome], count > 1 ? `${outcome} ×${count}` : outcome),
      tasks.join(" "),
      reason,
    ]),
  );
}

export function defineSignals(command: Command): void {
  command.addOption(limitOption()).action(async ({ limit }: { limit: number }) => {
    print(await withBus((bus) => listDecisions(bus, limit)), renderSignals);
  });
  addExamples(command, {
    "nightkeep signals --limit 20": "see why something did or did not happen",
    "nightkeep signals --json | jq '.[] | select(.outcome == \"held\")'": "list the signals that wait",
  });
}
