import { serviceActor } from "#shared/runtime/service-actor.js";
import { CheckSlots } from "./check-slots.js";
import { startOfferWatch } from "./offers/start-offer-watch.js";
import { type PublisherStage, startStages } from "./stages/start-stages.js";

const MAX_PUSHES_AT_ONCE = 4;

serviceActor(async (context) => {
  startStages<PublisherStage>(context, new CheckSlots(MAX_PUSHES_AT_ONCE), {
    // Loaded at first use, so that an installation at rest does not hold them.
    publish: async (claimed) => (await import("./stages/publish.js")).publish(claimed),
    withdraw: async (claimed) => (await import("./stages/withdraw.js")).withdraw(claimed),
  });
  startOfferWatch(context);
});
