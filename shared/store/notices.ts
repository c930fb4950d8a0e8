import { z } from "zod";
import { clip } from "#shared/base/text.js";
import type { Bus } from "#shared/bus/connect.js";
import type { ConsumerSpec } from "#shared/bus/consume.js";
import { recordStore } from "#shared/bus/records.js";
import { publish, type StreamSpec } from "#shared/bus/stream.js";

/** A log, so that work never stalls for want of a console to deliver them. */
const NOTICES: StreamSpec = {
  name: "NIGHTKEEP_NOTICES",
  subjects: ["nightkeep.notice"],
  kind: "log",
  maxMessages: 20_000,
  maxAgeMs: 30 * 86_400_000,
};

/** Something to tell the owner. Offers, approvals and failures need none: the console takes those from task events. */
export const noticeSchema = z.object({
  v: z.literal(1),
  id: z.string(),
  at: z.string(),
  title: z.string(),
  body: z.string(),
  repo: z.string().optional(),
  task: z.string().optional(),
  /** Unset: every channel. */
  channel: z.string().optional(),
});
export type Notice = z.infer<typeof noticeSchema>;
export type NoticeText = Omit<Notice, "v" | "id" | "at">;

export const noticeConsumer = (name: string): ConsumerSpec => ({ stream: NOTICES, name });

export async function sendNotice(bus: Bus, id: string, text: NoticeText, nowMs: number): Promise<void> {
  const notice: Notice = { v: 1, id, at: new Date(nowMs).toISOString(), ...text, body: clip(text.body, 8000) };
  await publish(bus, NOTICES, "nightkeep.notice", notice, id);
}

/** A fault that lasts, such as a failing setup. It is notified once, and `status` shows it until it is cleared. */
const troubleSchema = noticeSchema.omit({ id: true, channel: true });
export type Trouble = z.infer<typeof troubleSchema>;

const troubleStore = recordStore("troubles", troubleSchema);

/** Says whether the trouble is new. */
export async function raiseTrouble(bus: Bus, key: string, text: NoticeText, nowMs: number): Promise<boolean> {
  const store = troubleStore(bus);
  const { value, revision } = await store.read(key);
  if (value) return false;
  // The revision gives racing senders one id, and a later return of the same trouble another.
  await sendNotice(bus, `trouble:${encodeURIComponent(key)}:${revision}`, text, nowMs);
  const trouble: Trouble = { v: 1, at: new Date(nowMs).toISOString(), ...text, body: clip(text.body, 8000) };
  return (await store.write(key, trouble, revision)) !== undefined;
}

/** For whoever knows all of a trouble's causes. An open one shows those that are left, and an empty body clears it. */
export async function setTrouble(bus: Bus, key: string, text: NoticeText, nowMs: number): Promise<void> {
  if (!text.body) return clearTrouble(bus, key);
  if (await raiseTrouble(bus, key, text, nowMs)) return;
  const body = clip(text.body, 8000);
  await troubleStore(bus).update(key, (open) => (open && open.body !== body ? { ...open, body } : open));
}

export async function clearTrouble(bus: Bus, key: string): Promise<void> {
  await troubleStore(bus).delete(key);
}

export async function hasTrouble(bus: Bus, key: string): Promise<boolean> {
  return (await troubleStore(bus).get(key)) !== undefined;
}

export function troublesByKey(bus: Bus): Promise<Map<string, Trouble>> {
  return troubleStore(bus).all();
}

export async function openTroubles(bus: Bus): Promise<Trouble[]> {
  return [...(await troublesByKey(bus)).values()];
}
