import { publish } from "#shared/bus/stream.js";
import { createRedactor } from "#shared/config/redact.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { OUTBOX, OUTBOX_SUBJECT } from "#shared/store/outbox.js";
import { Courier, forgetRemovedChannels } from "./courier.js";
import { type Notify, startIntake } from "./intake.js";
import { startMorningDigest } from "./morning-digest.js";
import { notificationOf } from "./notification.js";

/** Notices, task events and the morning digest go into the outbox, and one courier for each channel carries them out. */
export async function startNotifier(context: ActorContext): Promise<void> {
  const { bus, config, spawn } = context;
  const redactor = createRedactor(config);
  const couriers = config.channels.map((channel) => new Courier(context, channel));
  const notify: Notify = async (draft) => {
    if (couriers.length === 0) return;
    const notification = notificationOf({
      ...draft,
      title: redactor.text(draft.title),
      body: redactor.text(draft.body),
    });
    await publish(bus, OUTBOX, OUTBOX_SUBJECT, notification, encodeURIComponent(notification.id));
    for (const courier of couriers) courier.wake();
  };

  await Promise.all([forgetRemovedChannels(context), ...couriers.map((courier) => courier.enrol())]);
  for (const courier of couriers) spawn(() => courier.run());
  startIntake(context, notify);
  await startMorningDigest(context, notify);
}
