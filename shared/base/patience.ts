import { Problem, quoted } from "./problem.js";

const given = process.env.NIGHTKEEP_TIMEOUT_FACTOR?.trim() || "1";
const factor = Number(given) >= 1 && Number(given) <= 100 ? Number(given) : undefined;

/** One of Nightkeep's own time-outs, stretched for a slow host. */
export const patient = (ms: number) => Math.round(ms * (factor ?? 1));

export function requireValidTimeoutFactor(): void {
  if (factor) return;
  throw new Problem(`NIGHTKEEP_TIMEOUT_FACTOR is ${quoted(given)}.`, "Set it to a number from 1 to 100.");
}
