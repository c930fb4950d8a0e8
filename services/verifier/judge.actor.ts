import { serviceActor } from "#shared/runtime/service-actor.js";
import { sweepWorkspaces } from "#shared/sandbox/workspace.js";
import { CheckSlots } from "./check-slots.js";
import { startHeadChecks } from "./head-checks.js";
import { startFollowingOffers } from "./offers/follow.js";
import { startStages } from "./stages/start-stages.js";

serviceActor(async (context) => {
  await sweepWorkspaces(context.dataDir);
  const slots = new CheckSlots(context.config.limits.maxConcurrentChecks);
  startHeadChecks(context, slots);
  startStages(context, slots);
  startFollowingOffers(context);
});
