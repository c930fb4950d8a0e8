import { z } from "zod";
import type { Bus } from "#shared/bus/connect.js";
import { RecordStore } from "#shared/bus/records.js";
import { actionsSchema } from "./actions.js";

/** What the Observer knows of one repo, or of what belongs to none. */
const lookSchema = z.object({
  v: z.literal(1),
  /** The head that it last saw. Null: the repo had no commits. */
  commit: z.string().nullable(),
  /** The sequence of the last session activity that it saw. */
  activity: z.number(),
  /** Oldest first. */
  decisions: z.array(z.string()),
  /** Its latest answer, stored before it is acted on, so that a crash does not pay for it twice. */
  last: z.object({ ref: z.string(), actions: actionsSchema, failure: z.string().nullable() }).nullable(),
});
export type Look = z.infer<typeof lookSchema>;

function lookStore(bus: Bus) {
  return new RecordStore(bus, { name: "looks", schema: lookSchema });
}

/** The first look only takes note of the head: nothing has changed yet, so it needs no model. */
export function ensureLook(bus: Bus, repo: string | null, commit: string | null): Promise<Look> {
  return lookStore(bus).update(repo ?? "", (look) => look ?? { v: 1, commit, activity: 0, decisions: [], last: null });
}

export function saveLook(bus: Bus, repo: string | null, look: Look): Promise<void> {
  return lookStore(bus).put(repo ?? "", look);
}
