import type { Command } from "commander";
import type { Bus } from "#shared/bus/connect.js";
import { readDocumentOrPipe } from "#shared/config/document.js";
import { resolvePath } from "#shared/config/fields.js";
import { loadConfig } from "#shared/config/load.js";
import { findRepo } from "#shared/config/lookup.js";
import type { BacklogDraft } from "#shared/domain/backlog.js";
import { mergeBacklog, readBacklog } from "#shared/store/backlog.js";
import { getTask, taskStore } from "#shared/store/tasks.js";
import { issueOf, readIssues, taskIdIn } from "../beads.js";
import { addExamples, isJsonOutput, print, warn, writeExact } from "../output.js";
import { withBus } from "../with-bus.js";

const ORIGIN = "beads";
const MAX_FILE_BYTES = 128 * 2 ** 20;

/** An export that comes back must not start its open tasks a second time. */
async function withoutOwnTasks(bus: Bus, items: BacklogDraft[]): Promise<BacklogDraft[]> {
  const others: BacklogDraft[] = [];
  for (const item of items) {
    const task = item.state === "closed" ? undefined : taskIdIn(item.id);
    if (!task || !(await getTask(bus, task))) others.push(item);
  }
  return others;
}

async function importFile(file: string, options: { repo?: string }): Promise<void> {
  const repo = findRepo(loadConfig(), options.repo).name;
  const items = readIssues(await readDocumentOrPipe(resolvePath(".", file), MAX_FILE_BYTES), file);
  const { added, changed } = await withBus(async (bus) =>
    mergeBacklog(bus, repo, ORIGIN, await withoutOwnTasks(bus, items)),
  );
  const closed = items.filter(({ state }) => state === "closed").length;
  print({ v: 1, repo, issues: items.length, closed, added, changed }, () => {
    const result =
      added + changed > 0
        ? `${added} added, ${changed} changed. The planner queues what is unblocked.`
        : "nothing changed.";
    return `Issues read for ${repo}: ${items.length} (${closed} closed); ${result}`;
  });
}

async function exportTasks(options: { repo?: string }): Promise<void> {
  const repo = options.repo === undefined ? undefined : findRepo(loadConfig(), options.repo).name;
  const issues = await withBus(async (bus) => {
    const imported = (await readBacklog(bus)).filter(({ origin }) => origin === ORIGIN);
    const items = new Map(imported.map(({ task, item }) => [task, item]));
    return [...(await taskStore(bus).all((problem) => warn(problem.message))).values()]
      .filter((task) => repo === undefined || task.repo === repo)
      .sort((a, b) => a.created_at.localeCompare(b.created_at))
      .map((task) => issueOf(task, items.get(task.id)));
  });
  // JSON leaves the C1 controls as they are, and a terminal would obey them.
  const line = (issue: unknown) =>
    JSON.stringify(issue).replace(/\p{Cc}/gu, (c) => `\\u00${c.charCodeAt(0).toString(16)}`);
  if (isJsonOutput()) print(issues, () => "");
  else writeExact(issues.map((issue) => `${line(issue)}\n`).join(""));
}

export function define(command: Command): void {
  command
    .command("import")
    .description("read an issues.jsonl as backlog; importing it again changes nothing")
    .argument("<file>", "such as .beads/issues.jsonl")
    .option("--repo <name>", "the repo that the issues are about (implied where there is one)")
    .action(importFile);
  command
    .command("export")
    .description("write the tasks as an issues.jsonl to standard output")
    .option("--repo <name>", "only this repo's tasks")
    .action(exportTasks);
  addExamples(command, {
    "nightkeep beads import .beads/issues.jsonl": "queue the unblocked issues, by priority",
    "nightkeep beads export > tasks.jsonl": "save the tasks for beads",
  });
}
