import { consume, DONE, type Verdict } from "#shared/bus/consume.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { noticeSchema } from "#shared/store/notices.js";
import { EVENTS_TO_TELL, NOTICES_TO_TELL } from "#shared/store/outbox.js";
import { type TaskEventMessage, taskEventSchema } from "#shared/store/task-events.js";
import { getTask } from "#shared/store/tasks.js";
import type { Draft } from "./notification.js";
import { isNews, taskNews } from "./task-news.js";

/** Queues a notification for every channel that it is meant for. A repeat of its id is harmless. */
export type Notify = (draft: Draft) => Promise<void>;

/** Turns notices and task events into notifications. */
export function startIntake({ bus, log, signal, spawn }: ActorContext, notify: Notify): void {
  async function onTaskEvent(event: TaskEventMessage): Promise<Verdict> {
    if (!isNews(event)) return DONE;
    const task = await getTask(bus, event.task);
    if (task) await notify(taskNews(event, task));
    return DONE;
  }

  spawn(() => consume(bus, EVENTS_TO_TELL, { signal, log, schema: taskEventSchema }, onTaskEvent));
  spawn(() =>
    consume(bus, NOTICES_TO_TELL, { signal, log, schema: noticeSchema }, async (notice) => {
      await notify({ ...notice, kind: "notice" });
      return DONE;
    }),
  );
}
