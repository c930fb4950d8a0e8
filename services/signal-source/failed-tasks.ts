import { clip } from "#shared/base/text.js";
import { consume } from "#shared/bus/consume.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { sendSignal } from "#shared/store/signals.js";
import { FAILED_TASKS } from "#shared/store/signals-settled.js";
import { taskEventSchema } from "#shared/store/task-events.js";
import { getTask } from "#shared/store/tasks.js";

const MAX_TEXT_CHARS = 2000;

/** Sends `task_failed` for every failure, with its cause. It is for the filter to end chains, and to say so. */
export function startFailedTasks({ bus, log, signal, spawn }: ActorContext): void {
  spawn(() =>
    consume(bus, FAILED_TASKS, { signal, log, schema: taskEventSchema }, async (event) => {
      const task = await getTask(bus, event.task);
      if (!task) return;
      await sendSignal(bus, "task_failed", {
        id: `task_failed-${task.id}-${event.n}`,
        repo: task.repo,
        key: task.id,
        summary: `The task ${task.id} failed: ${clip(event.detail, MAX_TEXT_CHARS)}`,
        data: {
          task: task.id,
          goal: clip(task.goal, MAX_TEXT_CHARS),
          source: task.source,
          caused_by: task.fix ? "check_failed" : task.origin.signal_kind,
        },
      });
    }),
  );
}
