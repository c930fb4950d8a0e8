import { planSchema } from "#shared/domain/plan.js";
import { newTask } from "#shared/domain/task/new-task.js";

export const START = Date.parse("2027-03-01T10:00:00Z");
export const BASE = { branch: "main", commit: "base" };

export function aTask({ plan = {}, ...draft } = {}, nowMs = START) {
  const usual = { id: "abc123", repo: "app", goal: "Mend it", source: "person", maxAttempts: 2 };
  return newTask({ ...usual, ...draft, plan: planSchema.parse(plan) }, nowMs);
}

export function aJudgement(outcome, { failed = "checks", cause = "existing_tests" } = {}) {
  return {
    outcome,
    gates: ["change", "checks", "same_judge", "inventory"].map((name) => ({
      name,
      outcome: outcome === "fail" && name === failed ? "fail" : "pass",
      evidence: `Evidence of ${name}`,
    })),
    causes: outcome === "approval" ? [{ label: cause, detail: "It needs a person." }] : [],
    still_red: [],
    warnings: [],
    flaky: [],
    reason: `The outcome is ${outcome}.`,
  };
}
