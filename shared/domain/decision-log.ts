import { z } from "zod";
import { type Decision, decisionSchema } from "./signal.js";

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
