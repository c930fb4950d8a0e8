import { consume } from "#shared/bus/consume.js";
import { publish } from "#shared/bus/stream.js";
import { createRedactor } from "#shared/config/redact.js";
import { serviceActor } from "#shared/runtime/service-actor.js";
import { noticeSchema } from "#shared/store/notices.js";
import { EVENTS_TO_TELL, NOTICES_TO_TELL, OUTBOX, OUTBOX_SUBJECT } from "#shared/store/outbox.js";
import { taskEventSchema } from "#shared/store/task-events.js";
import { getTask } from "#shared/store/tasks.js";
import { ChannelSender, forgetRemovedChannels } from "./notify/channel-sender.js";
import { startMorningDigest } from "./notify/morning-digest.js";
import { isNews, type Notify, notificationOf, taskNews } from "./notify/notification.js";

// Notices, task events and the morning digest go into the outbox, and one sender for each channel sends them on.
serviceActor(async (context) => {
  const { bus, config, log, signal, spawn } = context;
  const redactor = createRedactor(config);
  const senders = config.channels.map((channel) => new ChannelSender(context, channel));
  const notify: Notify = async (draft) => {
    if (senders.length === 0) return;
    const notification = notificationOf({
      ...draft,
      title: redactor.text(draft.title),
      body: redactor.text(draft.body),
    });
    await publish(bus, OUTBOX, OUTBOX_SUBJECT, notification, encodeURIComponent(notification.id));
    for (const sender of senders) sender.wakeup.wake();
  };

  await Promise.all([forgetRemovedChannels(context), ...senders.map((sender) => sender.enrol())]);
  for (const sender of senders) spawn(() => sender.run());
  spawn(() =>
    consume(bus, EVENTS_TO_TELL, { signal, log, schema: taskEventSchema }, async (event) => {
      if (!isNews(event)) return;
      const task = await getTask(bus, event.task);
      if (task) await notify(taskNews(event, task));
    }),
  );
  spawn(() =>
    consume(bus, NOTICES_TO_TELL, { signal, log, schema: noticeSchema }, (notice) =>
      notify({ ...notice, kind: "notice" }),
    ),
  );
  await startMorningDigest(context, notify);
});
