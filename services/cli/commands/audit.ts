import type { Command } from "commander";
import { firstLine } from "#shared/app/figures.js";
import { type AuditEntry, latestAudit } from "#shared/store/audit.js";
import { addExamples } from "../examples.js";
import { limitOption } from "../limit-option.js";
import { print } from "../output.js";
import { localTime } from "../render/layout.js";
import { table } from "../table.js";
import { withBus } from "../with-bus.js";

function render(entries: AuditEntry[]): string {
  if (entries.length === 0) return "The audit log is empty.";
  return table(
    ["at", "action", "task", "repo", "detail"],
    entries.map(({ at, action, task, repo, detail }) => [localTime(at), action, task, repo, firstLine(detail, 200)]),
  );
}

export function define(command: Command): void {
  command.addOption(limitOption()).action(async ({ limit }: { limit: number }) => {
    print(await withBus((bus) => latestAudit(bus, limit)), render);
  });
  addExamples(command, {
    "nightkeep audit --limit 50": "see what happened lately",
    "nightkeep audit --limit 5000 --json | jq '.[] | select(.action == \"push\")'": "list the pushes",
  });
}
