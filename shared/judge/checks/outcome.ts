import type { CheckResult } from "#shared/domain/check.js";
import { missingCommand } from "#shared/sandbox/missing-command.js";
import { describeEnd, type SandboxResult } from "#shared/sandbox/run.js";
import { type Inventory, totalOf } from "./inventory/inventory.js";

export function outcomeOf(
  command: string,
  ran: SandboxResult,
  output: string,
  inventory: Inventory,
): Pick<CheckResult, "outcome" | "reason"> {
  if (ran.ended !== "exit") return { outcome: "error", reason: `\`${command}\` did not finish. ${describeEnd(ran)}` };
  if (ran.exitCode === 0) return { outcome: "pass", reason: `\`${command}\` passed.` };
  const failures = totalOf(inventory, "failed", "broken");
  const missing = failures === 0 ? missingCommand(ran.exitCode, output) : undefined;
  if (missing) {
    const remedy =
      "Install it on PATH or in the repo's `setup`, add its folder to `sandbox.mounts`, or correct the command.";
    return { outcome: "error", reason: `\`${command}\` cannot start (${missing.trim().slice(0, 300)}). ${remedy}` };
  }
  return { outcome: "fail", reason: `\`${command}\` exited with status ${ran.exitCode}.` };
}
