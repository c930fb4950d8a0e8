import type { Command } from "commander";
import { publicTask } from "#shared/domain/task/public-task.js";
import { findTask } from "#shared/store/tasks.js";
import { readTranscript, type TranscriptLine } from "#shared/store/transcripts.js";
import { absentWorker, warnOfAbsence } from "../absent-worker.js";
import { addExamples } from "../examples.js";
import { followTask } from "../follow-task.js";
import { isJsonOutput, print, say, warn } from "../output.js";
import { taskOutcome } from "../render/task-state.js";
import { renderLine } from "../render/transcript.js";
import { withBus } from "../with-bus.js";

const LOOK_EVERY_MS = 500;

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

export function define(command: Command): void {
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
