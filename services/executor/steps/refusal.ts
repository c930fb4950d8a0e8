import { isProblem } from "#shared/base/problem.js";
import { checkAction } from "#shared/config/check-plan.js";
import type { PlanStep } from "#shared/domain/plan.js";
import { needsApproval, tierOf } from "#shared/domain/plan.js";
import type { Run } from "../run/run.js";

/** Why a step may not start, as a sentence. The config may have changed since its plan was accepted. */
export function refusalOf({ context, held, purse }: Run, step: PlanStep): string | undefined {
  const { plan, origin, steps } = held.task;
  const tier = tierOf(step);
  if (origin.spare_window && needsApproval(tier)) return `Work on spare quota runs no ${tier} step.`;
  const tokensLeft = purse.remaining.input_tokens + purse.remaining.output_tokens;
  // A step that resumes has spent a part of its estimate already.
  const hasBegun = steps.some(({ id, resume }) => id === step.id && resume);
  if (!hasBegun && (step.estimated_tokens ?? 0) > tokensLeft) {
    return `It is estimated at ${step.estimated_tokens} tokens, and the attempt has ${tokensLeft} left. Raise the plan's budget.`;
  }
  try {
    checkAction(step.action, plan, context.config);
    return undefined;
  } catch (error) {
    if (isProblem(error)) return error.message;
    throw error;
  }
}
