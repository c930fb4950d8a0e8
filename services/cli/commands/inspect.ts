// The commands that look at one task.
import type { Command } from "commander";
import { taskDetail, taskPatch } from "#shared/app/tasks.js";
import { publicTask } from "#shared/domain/task/task.js";
import type { TranscriptEvent } from "#shared/domain/transcript.js";
import { findTask } from "#shared/store/tasks.js";
import { readTranscript, type TranscriptLine } from "#shared/store/transcripts.js";
import { absentWorker, followTask, warnOfAbsence } from "../follow-task.js";
import { addExamples, isJsonOutput, paint, print, say, warn, writeExact } from "../output.js";
import { indented, localTime, paintPatch } from "../render/layout.js";
import { renderDetail } from "../render/task-detail.js";
import { taskOutcome } from "../render/task-state.js";
import { configOrDefaults, withBus } from "../with-bus.js";

export function defineShow(command: Command): void {
  command.argument("<id>", "a task's id, or any unique prefix").action(async (id: string) => {
    const config = configOrDefaults();
    print(await withBus(async (bus) => taskDetail(bus, config, await findTask(bus, id))), renderDetail);
  });
  addExamples(command, {
    "nightkeep show 3fa9": "see why a task ended as it did, with each gate's evidence",
    "nightkeep show 3fa9 --json | jq -r .plan > plan.toml": "save its plan, to edit and run again",
  });
}

function diff(id: string): Promise<void> {
  return withBus(async (bus) => {
    const task = await findTask(bus, id);
    const patch = await taskPatch(bus, task);
    if (isJsonOutput()) print({ v: 1, id: task.id, base: task.base?.commit ?? null, patch }, () => patch);
    else if (patch) writeExact(paintPatch(patch));
    else warn(`Task ${task.id} has no change to show: it is ${task.state}.`);
  });
}

export function defineDiff(command: Command): void {
  command
    .description("Show a task's change as a patch: the offered one, or else its latest candidate.")
    .argument("<id>", "a task's id, or any unique prefix")
    .action(diff);
  addExamples(command, {
    "nightkeep diff 3fa9": "review an offer, or see what a failed task tried",
    "nightkeep diff 3fa9 | git apply": "try the change in your own checkout",
  });
}

const LOOK_EVERY_MS = 500;

/** A call's arguments, one a line, so that a file's content or a script reads as it was written. */
function argumentsOf(input: string): string {
  try {
    const parsed: unknown = JSON.parse(input);
    if (typeof parsed !== "object" || parsed === null) return input;
    const textOf = (value: unknown) => (typeof value === "string" ? value.trimEnd() : JSON.stringify(value));
    return Object.entries(parsed)
      .map(([name, value]) => `${name}: ${textOf(value)}`)
      .join("\n");
  } catch {
    return input;
  }
}

function partsOf(event: TranscriptEvent): [label: string, text: string] {
  switch (event.type) {
    case "tool_call":
      return [paint("cyan", `calls ${event.name}`), argumentsOf(event.input)];
    case "tool_result":
      return [event.ok ? paint("dim", "result") : paint("red", "failed"), event.text];
    case "text":
      return [paint("green", "model"), event.text];
    case "note":
      return [paint("yellow", "note"), event.text];
    default:
      return [paint("dim", event.type), event.text];
  }
}

function renderLine({ at, attempt, step, event }: TranscriptLine): string {
  const [label, text] = partsOf(event);
  const head = `${paint("dim", `${localTime(at).slice(11)} ${step}${attempt > 0 ? ` #${attempt}` : ""}`)} ${label}`;
  return text.trim().includes("\n") ? `${head}\n${indented(text, 4)}` : `${head}  ${text.trim()}`;
}

function logs(id: string, { follow }: { follow?: boolean }): Promise<void> {
  return withBus(async (bus) => {
    let task = await findTask(bus, id);
    const lines: TranscriptLine[] = [];
    let after = 0;
    async function catchUp(): Promise<void> {
      for (const { sequence, ...line } of await readTranscript(bus, task.id, after)) {
        after = sequence;
        lines.push(line);
        if (follow || !isJsonOutput()) say(renderLine(line));
      }
    }

    if (follow) {
      warnOfAbsence(await absentWorker(bus, task));
      for await (task of followTask(bus, task, LOOK_EVERY_MS)) {
        await catchUp();
        if (task.stage === null) break;
      }
      warn(taskOutcome(publicTask(task)));
    } else {
      await catchUp();
      if (lines.length === 0) warn(`Task ${task.id} has logged nothing: it is ${task.state}.`);
    }
    if (isJsonOutput()) print(lines, () => "");
  });
}

export function defineLogs(command: Command): void {
  command
    .description("Show a task's transcript, oldest first: prompts, replies, tool calls and what commands printed.")
    .argument("<id>", "a task's id, or any unique prefix")
    .option("-f, --follow", "go on until the task is offered or has ended")
    .action(logs);
  addExamples(command, {
    "nightkeep logs 3fa9 -f": "watch an agent work",
    "nightkeep logs 3fa9 --json | jq '.[].event | select(.type == \"tool_call\")'": "list its tool calls",
  });
}
