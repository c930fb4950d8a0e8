import { z } from "zod";

export const gateSchema = z.object({
  name: z.enum(["change", "checks", "same_judge", "inventory"]),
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
  "special_casing",
  "outdated_test",
] as const;

export const causeSchema = z.object({ label: z.enum(causeLabels), detail: z.string() });

/** What a reviewer should look at first. It holds nothing back. */
export const warningSchema = z.object({
  label: z.enum(["special_casing", "swallowed_error", "revert", "flaky", "behind"]),
  detail: z.string(),
});

/** How often a test failed on one commit. A null test stands for a check that names none. */
export const testCountSchema = z.object({
  check: z.string(),
  test: z.string().nullable(),
  failed: z.number(),
  runs: z.number(),
});

export const judgementSchema = z.object({
  /** `error` says nothing about the candidate: the base could not be set up or checked. */
  outcome: z.enum(["pass", "fail", "approval", "error"]),
  /** Always all of them, in order. */
  gates: z.array(gateSchema),
  /** Empty unless the outcome is `approval`. */
  causes: z.array(causeSchema),
  /** Checks that were red on the base, that the task did not have to mend, and that are still red. */
  still_red: z.array(z.string()),
  warnings: z.array(warningSchema).default([]),
  /** The tests that both passed and failed on the base. */
  flaky: z.array(testCountSchema).default([]),
  /** A fix failed because all that it had to mend is flaky, so no other would do better. */
  is_unprovable: z.boolean().optional(),
  /** It failed, but mends some failing tests, breaks none and draws no suspicion. */
  progress: z.object({ mended: z.number(), remaining: z.number() }).optional(),
  /** A sentence for a person. */
  reason: z.string(),
});

export type Gate = z.infer<typeof gateSchema>;
export type Cause = z.infer<typeof causeSchema>;
export type Warning = z.infer<typeof warningSchema>;
export type TestCount = z.infer<typeof testCountSchema>;
export type Judgement = z.infer<typeof judgementSchema>;
