import type { Command } from "commander";
import type { Style } from "#shared/base/terminal-text.js";
import type { Decision, SignalOutcome } from "#shared/domain/signal.js";
import { listDecisions } from "#shared/store/signals.js";
import { addExamples } from "../examples.js";
import { limitOption } from "../limit-option.js";
import { paint, print } from "../output.js";
import { table } from "../table.js";
import { withBus } from "../with-bus.js";

const STYLES: Record<SignalOutcome, Style> = { passed: "green", held: "yellow", dropped: "dim", rejected: "red" };

function render(decisions: Decision[]): string {
  if (decisions.length === 0) return "No signal has been decided yet.";
  const time = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "short" });
  return table(
    ["at", "kind", "repo", "about", "outcome", "tasks", "reason"],
    decisions.map(({ at, kind, repo, key, session, summary, outcome, count, tasks, reason }) => [
      time.format(new Date(at)),
      kind,
      repo,
      (key ?? session ?? summary).slice(0, 40),
      paint(STYLES[outcome], count > 1 ? `${outcome} ×${count}` : outcome),
      tasks.join(" "),
      reason,
    ]),
  );
}

export function define(command: Command): void {
  command.addOption(limitOption()).action(async ({ limit }: { limit: number }) => {
    print(await withBus((bus) => listDecisions(bus, limit)), render);
  });
  addExamples(command, {
    "nightkeep signals --limit 20": "see why something did or did not happen",
    "nightkeep signals --json | jq '.[] | select(.outcome == \"held\")'": "list the signals that wait",
  });
}
