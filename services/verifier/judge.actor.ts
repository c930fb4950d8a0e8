import { serviceActor } from "#shared/runtime/service-actor.js";
import { sweepWorkspaces } from "#shared/sandbox/workspace.js";
import { startBotPulls } from "./bots/start-bot-pulls.js";
import { CheckSlots } from "./check-slots.js";
import { startHeadChecks } from "./head-checks.js";
import { openChecker } from "./open-checker.js";
import type { ClaimedTask, TaskToCheck } from "./stages/claimed-task.js";
import { type JudgeStage, startStages } from "./stages/start-stages.js";

const withChecker = (stage: (claimed: TaskToCheck) => Promise<void>) => async (claimed: ClaimedTask) => {
  const { context, held, repo, aside, note } = claimed;
  await stage({
    ...claimed,
    checker: await openChecker(context, repo, {
      signal: held.signal,
      aside,
      task: held.task.id,
      note,
    }),
  });
};

// Of the verifier's actors only this one has workspaces, so its restart sweeps none that is in use.
serviceActor(async (context) => {
  await sweepWorkspaces(context.dataDir);
  const slots = new CheckSlots(context.config.limits.maxConcurrentChecks);
  startHeadChecks(context, slots);
  startBotPulls(context, slots);
  startStages<JudgeStage>(context, slots, {
    // Loaded at first use, so that an installation at rest does not hold the gates.
    baseline: withChecker(async (claimed) => (await import("./stages/baseline.js")).takeBaseline(claimed)),
    verify: withChecker(async (claimed) => (await import("./stages/verify.js")).verify(claimed)),
  });
});
