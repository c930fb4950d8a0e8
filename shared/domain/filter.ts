import { z } from "zod";
import { type Decision, decisionSchema, signalOutcomeSchema } from "./signal.js";

/** Signals wait in two streams: one that anyone may publish to, and one for watched checks alone. */
export const LANES = ["check", "public"] as const;
export type Lane = (typeof LANES)[number];

const refSchema = z.string().regex(/^(check|public)-\d+$/);

export function refOf(lane: Lane, sequence: number): string {
  return `${lane}-${sequence}`;
}

export function placeOf(ref: string): { lane: Lane; sequence: number } {
  return { lane: ref.startsWith("check") ? "check" : "public", sequence: Number(ref.slice(ref.indexOf("-") + 1)) };
}

/** Digests and when each was noted, oldest first. */
const notedSchema = z.array(z.tuple([z.string(), z.number()]));

/** Only what the rules need. The body stays in its stream, where `ref` finds it. */
const heldSchema = z.object({
  ref: refSchema,
  kind: z.string(),
  repo: z.string().nullable(),
  /** The digest of kind, repo, session and key. */
  clock: z.string(),
  /** For a watched check: its name, and the digest that tells this failure from another. */
  check: z.object({ name: z.string(), failure: z.string() }).optional(),
  since_ms: z.number(),
});
export type Held = z.infer<typeof heldSchema>;

/** What a batch decided and has yet to publish. */
const outputsSchema = z.object({
  batch: z.number().int(),
  at: z.iso.datetime(),
  /** Held signals that left, before the batch's own. Their rows are made from their bodies. */
  released: z.array(z.object({ ref: refSchema, outcome: signalOutcomeSchema, reason: z.string() })),
  rows: z.array(decisionSchema),
  replaced: z.array(refSchema),
});
export type Outputs = z.infer<typeof outputsSchema>;

/** All that the filter remembers: one record, shared by every copy. */
export const filterStateSchema = z.object({
  v: z.literal(1),
  batches: z.number().int(),
  /** The last sequence decided in each lane. */
  cursors: z.object({ check: z.number().int(), public: z.number().int() }),
  /** Apart from the others, so that a storm of dropped signals cannot make it forget them. */
  passed_ids: notedSchema,
  seen_ids: notedSchema,
  /** Clock digest, when a signal last passed, when its cooldown ends, and the failure digest of a watched check. */
  cooldowns: z.array(z.tuple([z.string(), z.number(), z.number(), z.string().nullable()])),
  /** When signals that count toward the hourly limit passed, and how many: one entry a second at most. */
  recent_passes: z.array(z.tuple([z.number(), z.number().int()])),
  /** Oldest first. */
  held: z.array(heldSchema),
  /** Repos that have had a held signal released, the most recent last. */
  turns: z.array(z.string().nullable()),
  /** When a held signal can next leave. */
  next_release_ms: z.number().nullable(),
  pending: outputsSchema.nullable(),
});
export type FilterState = z.infer<typeof filterStateSchema>;

export const INITIAL_FILTER_STATE: FilterState = {
  v: 1,
  batches: 0,
  cursors: { check: 0, public: 0 },
  passed_ids: [],
  seen_ids: [],
  cooldowns: [],
  recent_passes: [],
  held: [],
  turns: [],
  next_release_ms: null,
  pending: null,
};

/**
 * Decisions are stored as an append-only run of pages, one for each batch, so a storm costs a few writes and not one
 * for each signal. A signal has one row, which shows its latest outcome.
 */
export const decisionPageSchema = z.discriminatedUnion("type", [
  z.object({
    v: z.literal(1),
    type: z.literal("batch"),
    batch: z.number().int(),
    /** Oldest first. A row replaces any earlier one with its `ref`. */
    rows: z.array(decisionSchema),
    /** Held signals that a newer one pushed out. */
    replaced: z.array(z.string()),
  }),
  z.object({
    v: z.literal(1),
    type: z.literal("explanation"),
    ref: z.string(),
    tasks: z.array(z.string()),
    reason: z.string(),
  }),
]);
export type DecisionPage = z.infer<typeof decisionPageSchema>;

export const REPLACED_REASON = "It was held, and a newer signal with the same kind, repo, session and key replaced it.";

/** Up to this many repeats keep a row each, so that their ids can be looked up. */
const REPEATS_SHOWN = 10;

/** The rows that `pages` (oldest first) add up to, newest first. */
export function decisionsIn(pages: DecisionPage[]): Decision[] {
  const rows = new Map<string, Decision>();
  const batches = new Set<number>();
  const amend = (ref: string, change: (row: Decision) => Partial<Decision>) => {
    const row = rows.get(ref);
    if (row) rows.set(ref, { ...row, ...change(row) });
  };
  const explanations = new Map<string, { tasks: string[]; reason: string }>();
  for (const page of pages) {
    if (page.type === "explanation") explanations.set(page.ref, page);
    else if (!batches.has(page.batch)) {
      batches.add(page.batch);
      for (const row of page.rows) {
        rows.delete(row.ref);
        rows.set(row.ref, row);
      }
      for (const ref of page.replaced) amend(ref, () => ({ outcome: "dropped", reason: REPLACED_REASON }));
    }
  }
  for (const [ref, { tasks, reason }] of explanations) {
    amend(ref, (row) => ({ tasks, reason: `${row.reason} ${reason}`.trim() }));
  }
  return foldRepeats([...rows.values()], REPEATS_SHOWN).reverse();
}

/**
 * Where more than `shown` signals were dropped or rejected alike, keeps only the newest, with their count.
 * Takes and gives rows oldest first.
 */
export function foldRepeats(rows: Decision[], shown: number): Decision[] {
  const groups = new Map<string, { newest: Decision; count: number }>();
  const groupOfRow = rows.map((row) => {
    if (row.outcome === "passed" || row.outcome === "held") return undefined;
    const likeness = JSON.stringify([row.kind, row.repo, row.session, row.key, row.reason]);
    const group = groups.get(likeness) ?? { newest: row, count: 0 };
    groups.set(likeness, group);
    group.newest = row;
    group.count += row.count;
    return group;
  });
  return rows.flatMap((row, index) => {
    const group = groupOfRow[index];
    if (!group || group.count <= shown) return [row];
    return row === group.newest ? [{ ...row, count: group.count }] : [];
  });
}
