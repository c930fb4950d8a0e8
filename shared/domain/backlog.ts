import { z } from "zod";

export const backlogItemSchema = z.object({
  /** Unique within its repo and origin, such as "bd-a1b2" or "#12". */
  id: z.string(),
  title: z.string(),
  body: z.string().default(""),
  /** On a forge's issue, what people with write access have added. */
  comments: z.string().optional(),
  priority: z.number().int().min(0).max(4).default(2),
  type: z.string().default("code"),
  labels: z.array(z.string()).default([]),
  /** A `held` item starts no work, and still blocks others. */
  state: z.enum(["open", "held", "closed"]).default("open"),
  /** It is a record of its tracker's own, such as an agent's identity. It is no work, and its children may be. */
  is_record: z.literal(true).optional(),
  not_before: z.iso.datetime().nullable().default(null),
  blocked_by: z.array(z.string()).default([]),
  parents: z.array(z.string()).default([]),
  url: z.string().nullable().default(null),
});
export type BacklogItem = z.infer<typeof backlogItemSchema>;
/** Only `id` and `title` are needed. */
export type BacklogDraft = z.input<typeof backlogItemSchema>;

/**
 * The items of one backlog that may start now, by priority. `finished` holds the ids that Nightkeep has seen through.
 * An id that the backlog does not know blocks nothing, and an epic waits for its children.
 */
export function readyItems(items: BacklogItem[], finished: ReadonlySet<string>, nowMs: number): BacklogItem[] {
  const live = new Map(
    items.flatMap((item) => (item.state === "closed" || finished.has(item.id) ? [] : [[item.id, item]])),
  );
  const children = new Map<string, Set<string>>();
  const blocked = new Set<string>();
  for (const { id, state, not_before, blocked_by, parents } of live.values()) {
    for (const parent of parents) children.set(parent, (children.get(parent) ?? new Set<string>()).add(id));
    const isEarly = not_before !== null && Date.parse(not_before) > nowMs;
    if (state === "held" || isEarly || blocked_by.some((other) => live.has(other))) blocked.add(id);
  }
  for (const id of blocked) for (const child of children.get(id) ?? []) blocked.add(child);
  return [...live.values()]
    .filter(({ id, type, is_record }) => !is_record && !blocked.has(id) && !(type === "epic" && children.has(id)))
    .sort((a, b) => a.priority - b.priority);
}
