import { z } from "zod";

export const gateSchema = z.object({
  name: z.string(),
  outcome: z.enum(["pass", "fail", "skipped"]),
  /** Plain text that a person or the agent can act on. It may quote the repo's output, so it is untrusted. */
  evidence: z.string(),
});

/** Why a change waits for a person. */
export const causeLabels = [
  "dependencies",
  "manifest",
  "ci",
  "protected",
  "existing_tests",
  "check_config",
  "tampering",
  "needs_test_edits",
  "no_checks",
  "still_red",
] as const;

export const causeSchema = z.object({ label: z.enum(causeLabels), detail: z.string() });

export const judgementSchema = z.object({
  /** `error` says nothing about the candidate: the base could not be set up or checked. */
  outcome: z.enum(["pass", "fail", "approval", "error"]),
  /** Always all of them, in order. */
  gates: z.array(gateSchema),
  /** Empty unless the outcome is `approval`. */
  causes: z.array(causeSchema),
  /** Checks that were red on the base, that the task did not have to mend, and that are still red. */
  still_red: z.array(z.string()),
  /** A sentence for a person. */
  reason: z.string(),
});

export type Gate = z.infer<typeof gateSchema>;
export type Cause = z.infer<typeof causeSchema>;
export type Judgement = z.infer<typeof judgementSchema>;
