import { z } from "zod";

/** How one configured check ended on one commit. */
export const checkResultSchema = z.object({
  name: z.string(),
  /** `error` is not a red check: the command could not be run to its end, so nothing is known about the code. */
  outcome: z.enum(["pass", "fail", "error"]),
  /** A sentence for a person. For an error it gives the cause and the remedy. */
  reason: z.string(),
  /** What the command printed, cut to a bounded size. The end is always kept. */
  output: z.string(),
  duration_ms: z.number().nonnegative(),
});

export type CheckResult = z.infer<typeof checkResultSchema>;
