import { z } from "zod";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";

const KEPT_MS = 86_400_000;

/** The task that a request was given, so that a repeat of the request gets the same one. */
const submissionSchema = z.object({ v: z.literal(1), task: z.string(), content: z.string(), at_ms: z.number() });
export type Submitted = z.infer<typeof submissionSchema>;

const submissionStore = recordStore("submissions", submissionSchema, KEPT_MS);

/** Gives what was stored under `key` in the last `withinMs`, or else stores `fresh`. Racing callers get the same. */
export function firstSubmission(bus: Bus, key: string, fresh: Submitted, withinMs = KEPT_MS): Promise<Submitted> {
  return submissionStore(bus).update(key, (first) => (first && fresh.at_ms - first.at_ms < withinMs ? first : fresh));
}
