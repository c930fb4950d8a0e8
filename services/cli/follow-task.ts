import { Wakeup } from "#shared/base/wakeup.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Task } from "#shared/domain/task/task.js";
import { taskStore } from "#shared/store/tasks.js";

/** Gives the task now, after each change, and at least every `lookEveryMs`, until the caller leaves the loop. */
export async function* followTask(bus: Bus, task: Task, lookEveryMs: number): AsyncGenerator<Task> {
  const over = new AbortController();
  const changed = new Wakeup();
  let latest = task;
  function onChange(_id: string, stored: Task | undefined): void {
    if (!stored || stored.revision <= latest.revision) return;
    latest = stored;
    changed.wake();
  }
  const watching = taskStore(bus).watch({ key: task.id, signal: over.signal, onChange });
  let failure: Error | undefined;
  const watched = watching.catch((error: Error) => {
    failure = error;
  });
  try {
    while (!failure) {
      yield latest;
      await changed.wait(lookEveryMs);
    }
    throw failure;
  } finally {
    over.abort();
    await watched;
  }
}
