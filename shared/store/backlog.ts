import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { clip, headline } from "#shared/base/text.js";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";
import { type BacklogDraft, type BacklogItem, backlogItemSchema } from "#shared/domain/backlog.js";
import type { Task } from "#shared/domain/task/task.js";

const MAX_TITLE_CHARS = 300;
const MAX_BODY_CHARS = 7000;
const MAX_LABELS = 50;

const entrySchema = z.object({
  v: z.literal(1),
  repo: z.string(),
  /** Where the item comes from: "beads" or "forge". */
  origin: z.string(),
  item: backlogItemSchema,
  task: z.string().nullable(),
  /** How many of its tasks were taken out of the queue before they started. */
  withdrawn: z.number().int(),
  /** Set before `task` is cancelled, so that a crash does not make that look like a person's doing. */
  withdrawing: z.boolean().optional(),
  /** A forge's issue was reopened or labelled again after `task` was made for it. */
  is_back: z.boolean().optional(),
});
export type BacklogEntry = z.infer<typeof entrySchema>;

export const backlogStore = recordStore("backlog", entrySchema);

export function backlogKey({ repo, origin, item }: { repo: string; origin: string; item: { id: string } }): string {
  return JSON.stringify([repo, origin, item.id]);
}

/** The entry of the forge's issue that a task came from. */
export function issueKeyOf({ repo, source, origin }: Task): string | undefined {
  const isIssue = source === "backlog" && origin.thread !== undefined;
  return isIssue ? backlogKey({ repo, origin: "forge", item: { id: `#${origin.thread}` } }) : undefined;
}

export async function issueOf(bus: Bus, task: Task): Promise<BacklogItem | undefined> {
  const key = issueKeyOf(task);
  return key === undefined ? undefined : (await backlogStore(bus).get(key))?.item;
}

export async function readBacklog(bus: Bus): Promise<BacklogEntry[]> {
  return [...(await backlogStore(bus).all()).values()];
}

/** Makes `items` all that `origin` has for the repo: any other is closed. The planner queues what is unblocked. */
export async function syncBacklog(bus: Bus, repo: string, origin: string, items: BacklogDraft[]) {
  const known = await knownItems(bus, repo, origin);
  const closed = [...known.values()].map((item): BacklogItem => ({ ...item, state: "closed" }));
  return saveChanges(bus, repo, origin, known, [...closed, ...items]);
}

/** Adds or updates `items`, and leaves the others as they are. */
export async function mergeBacklog(bus: Bus, repo: string, origin: string, items: BacklogDraft[]) {
  return saveChanges(bus, repo, origin, await knownItems(bus, repo, origin), items);
}

async function knownItems(bus: Bus, repo: string, origin: string): Promise<Map<string, BacklogItem>> {
  const entries = (await readBacklog(bus)).filter((entry) => entry.repo === repo && entry.origin === origin);
  return new Map(entries.map(({ item }) => [item.id, item]));
}

async function saveChanges(
  bus: Bus,
  repo: string,
  origin: string,
  known: Map<string, BacklogItem>,
  drafts: BacklogDraft[],
) {
  const items = [...new Map(drafts.map((draft) => [draft.id, bounded(draft)])).values()];
  const changed = items
    .filter((item) => (known.has(item.id) ? !isDeepStrictEqual(item, known.get(item.id)) : item.state !== "closed"))
    .sort((a, b) => a.priority - b.priority);
  const save = (item: BacklogItem) =>
    backlogStore(bus).update(backlogKey({ repo, origin, item }), (entry) => ({
      ...{ v: 1 as const, repo, origin, task: null, withdrawn: 0 },
      ...entry,
      ...(origin === "forge" &&
        entry?.task &&
        entry.item.state === "closed" &&
        item.state === "open" && { is_back: true }),
      item,
    }));

  // The planner may look between two writes, so no item may arrive before what holds it back.
  const linked = new Set(changed.flatMap((item) => [...item.blocked_by, ...item.parents]));
  for (const item of changed) {
    const isNew = (known.get(item.id)?.state ?? "closed") === "closed";
    if (isNew && item.state !== "closed" && (linked.has(item.id) || item.parents.length > 0)) {
      await save({ ...item, state: "held" });
    }
  }
  for (const item of changed) await save(item);
  const added = changed.filter(({ id }) => !known.has(id)).length;
  return { added, changed: changed.length - added, unchanged: items.length - changed.length };
}

function bounded(draft: BacklogDraft): BacklogItem {
  const item = backlogItemSchema.parse(draft);
  return {
    ...item,
    title: headline(item.title, MAX_TITLE_CHARS),
    body: clip(item.body, MAX_BODY_CHARS),
    ...(item.comments && { comments: clip(item.comments, MAX_BODY_CHARS) }),
    labels: item.labels.slice(0, MAX_LABELS).map((label) => headline(label, 100)),
  };
}
