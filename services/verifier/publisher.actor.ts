import { serviceActor } from "#shared/runtime/service-actor.js";
import { CheckSlots } from "./check-slots.js";
import { publish } from "./stages/publish.js";
import { type PublisherStage, startStages } from "./stages/start-stages.js";
import { withdraw } from "./stages/withdraw.js";

const MAX_PUSHES_AT_ONCE = 4;

serviceActor(async (context) => {
  startStages<PublisherStage>(context, new CheckSlots(MAX_PUSHES_AT_ONCE), { publish, withdraw });
});
