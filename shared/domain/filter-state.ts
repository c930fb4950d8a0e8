import { z } from "zod";
import { decisionSchema, signalOutcomeSchema } from "./signal.js";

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
