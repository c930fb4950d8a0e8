import { clip } from "#shared/base/text.js";
import type { Gate } from "#shared/domain/verdict.js";
import { describeRun, mustPass, passes, type Trial } from "./criteria.js";
import { gate, listed } from "./evidence.js";

const OUTPUT_BUDGET_CHARS = 10_000;

/** Shares the room between the failures, so that one long log does not push out the others. */
export function fitted(failures: string[]): string[] {
  return failures.map((text) => clip(text, Math.max(500, Math.floor(OUTPUT_BUDGET_CHARS / failures.length))));
}

/** A hang or a lost script is no way to stay red. */
const stoppedRunning = ({ base, now }: Trial) => base.outcome === "fail" && now.outcome === "error";

export function checksGate(trials: Trial[]): Gate {
  if (trials.length === 0) return gate("checks", "skipped", "The repo has no checks.");
  const red = trials.filter((trial) => !passes(trial, trial.now));
  const failures = red
    .filter((trial) => mustPass(trial) || stoppedRunning(trial))
    .map((trial) => {
      const why = trial.isPlanned
        ? "must pass and does not"
        : mustPass(trial)
          ? "was green on the base and is now red"
          : "ran to its end on the base and now does not";
      return `"${trial.name}" ${why}: ${describeRun(trial, trial.now)}`;
    });
  if (failures.length > 0) return gate("checks", "fail", ...fitted(failures));
  const green = trials.filter((trial) => !red.includes(trial));
  const names = green.map((trial) => (passes(trial, trial.base) ? trial.name : `${trial.name} (not on the base)`));
  const others = red.map(({ name, base }) =>
    base.outcome === "error"
      ? `"${name}" cannot run on the base either: ${base.reason}`
      : `"${name}" was red on the base and stays red.`,
  );
  return gate("checks", "pass", green.length > 0 ? `Passing: ${listed(names)}.` : "No check is green.", ...others);
}
