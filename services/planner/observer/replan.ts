import { z } from "zod";
import { Problem } from "#shared/base/problem.js";
import { clip } from "#shared/base/text.js";
import { Wakeup } from "#shared/base/wakeup.js";
import { checkPlan } from "#shared/config/check-plan.js";
import { findRepo } from "#shared/config/lookup.js";
import { type Plan, stepsOf } from "#shared/domain/plan.js";
import { heldBackBy } from "#shared/domain/task/queue-entry.js";
import type { Task } from "#shared/domain/task/task.js";
import { asData, DATA_RULE } from "#shared/model/conversation.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { workOnTasks } from "#shared/runtime/work-on-tasks.js";
import { followPause } from "#shared/store/control.js";
import { type HeldTask, taskLease } from "#shared/store/held-task.js";
import { appendTranscript } from "#shared/store/transcripts.js";
import type { Planning } from "../planning.js";
import { agentPlan } from "../planning.js";
import { argumentsOf, faultOf, scopeParameter } from "./actions.js";
import { consult, modelObstacle } from "./consult.js";

const MAX_EVIDENCE_CHARS = 12_000;

const SYSTEM = `You are the Observer of Nightkeep. A coding agent's attempt at a task that you planned was rejected.
Call revise_plan with a better approach, or call nothing to let it try the same plan again.
The goal, the checks and the budget stay as they are, and tests may not be weakened. ${DATA_RULE}`;

const revision = z.object({
  approach: z.string().trim().min(1).max(4000).describe("What the agent should do differently."),
  scope: scopeParameter.describe("Paths or globs that may change. Default: as before."),
});

/** Takes the Observer's tasks back after a rejected attempt, one at a time. */
export function startReplanning(context: ActorContext): void {
  const { bus, config, signal } = context;
  const restraints = { mode: config.mode, paused: false, maxOpenOffers: config.limits.maxOpenOffers };
  const wakeup = new Wakeup();
  let isBusy = false;
  context.spawn(() =>
    followPause(bus, signal, (paused) => {
      restraints.paused = paused;
      wakeup.wake();
    }),
  );
  workOnTasks(context, {
    stages: ["replan"],
    wakeup,
    admits: (entry, queue) => heldBackBy(entry, queue, restraints) === undefined,
    async findSlot() {
      if (isBusy) return undefined;
      isBusy = true;
      return {
        release() {
          isBusy = false;
        },
      };
    },
    work: (held) => replan({ ...context, signal: held.signal }, held),
  });
}

/** Where no better plan can be had, the old one stands: the agent still gets the evidence. */
async function replan(planning: Planning, held: HeldTask): Promise<void> {
  const { task } = held;
  const { plan, note } = await revised(planning, held);
  const at = new Date(planning.clock.now()).toISOString();
  await appendTranscript(planning.bus, task.id, {
    at,
    attempt: task.attempts,
    step: "replan",
    event: { type: "note", text: note },
  });
  await held.apply({ type: "replanned", plan });
}

async function revised(planning: Planning, held: HeldTask): Promise<{ plan: Plan; note: string }> {
  const { task } = held;
  const { config } = planning;
  const obstacle = await modelObstacle(planning);
  if (obstacle) return { plan: task.plan, note: `The plan stays as it is. ${obstacle.reason}` };
  let result: { plan: Plan; note: string } | undefined;
  const consultation = await consult(planning, {
    lease: taskLease(task.id),
    onSpend: (used, inFlight) => held.apply({ type: "spend", used, inFlight }),
    system: SYSTEM,
    prompt: promptFor(task),
    tools: [{ name: "revise_plan", description: "Give the next attempt a better plan.", parameters: revision }],
    take: (call) =>
      faultOf(() => {
        if (call.name !== "revise_plan")
          throw new Problem("There is no such tool.", "Use revise_plan, or call nothing.");
        const { approach, scope } = argumentsOf(call, revision);
        const { agent, steps } = agentPlan({
          instructions: `${task.goal}\n\n${approach}`,
          readOnly: task.plan.agent?.type === "research",
          scope: scope ?? task.plan.agent?.scope ?? [],
        });
        const plan = { ...task.plan, agent, steps };
        checkPlan(plan, config, findRepo(config, task.repo), "revise_plan");
        result = { plan, note: `The Observer revised the plan: ${approach}` };
      }),
  });
  const cause = consultation.ended === "answered" ? "The Observer saw no better one." : consultation.reason;
  return result ?? { plan: task.plan, note: `The plan stays as it is. ${cause}` };
}

function promptFor({ goal, plan, feedback, reason }: Task): string[] {
  const share = Math.floor(MAX_EVIDENCE_CHARS / Math.max(1, feedback.length));
  return [
    `Goal: ${goal}`,
    `Plan: ${JSON.stringify({ ...plan.agent, tests: plan.success?.tests, steps: stepsOf(plan).map(({ action }) => action) })}`,
    asData("why it was rejected", reason),
    ...feedback.map(({ label, text }) => asData(label, clip(text, share))),
  ];
}
