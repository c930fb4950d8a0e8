import { repeat } from "#shared/base/repeat.js";
import { consume } from "#shared/bus/consume.js";
import { createRedactor } from "#shared/config/redact.js";
import { nextMidnight } from "#shared/domain/calendar.js";
import { consolidated, EMPTY_MEMORY, noteOf, withNote } from "#shared/domain/memory.js";
import { hasEnded, TASK_STATES } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { memoryStore } from "#shared/store/memory.js";
import { taskEventConsumer, taskEventSchema } from "#shared/store/task-events.js";
import { getTask } from "#shared/store/tasks.js";

const NOTED: string[] = TASK_STATES.filter((state) => hasEnded(state) || state === "offered");

/** Leaves a note for each finished task, and folds each day's notes into the memory after midnight. It needs no model. */
export function startRemembering(context: ActorContext): void {
  const { bus, config, clock, log, signal, spawn } = context;
  const redact = createRedactor(config);
  spawn(() =>
    consume(bus, taskEventConsumer("memory"), { signal, log, schema: taskEventSchema }, async (event) => {
      const task = NOTED.includes(event.kind) ? await getTask(bus, event.task) : undefined;
      if (!task || !NOTED.includes(task.state)) return;
      await memoryStore(bus).update(task.repo, (memory = EMPTY_MEMORY) => withNote(memory, noteOf(redact.value(task))));
    }),
  );
  spawn(() =>
    repeat(context, async () => {
      const nowMs = clock.now();
      const isOld = ({ at }: { at: string }) => nextMidnight(Date.parse(at), config.timezone) <= nowMs;
      for (const { name } of config.repos) {
        await memoryStore(bus).update(name, (memory) => (memory?.notes.some(isOld) ? consolidated(memory) : memory));
      }
      return { atMs: nextMidnight(nowMs, config.timezone) };
    }),
  );
}
