import { DONE } from "../../shared/bus/consume.js";
import { named } from "../../shared/config/lookup.js";
import { serviceActor } from "../../shared/service/service-actor.js";
import { consumePassed, explainDecision } from "../../shared/store/signals.js";
import { noTask } from "./outcome.js";
import { onRedCheck } from "./rules/red-check.js";

serviceActor(async (context) => {
  const { bus, config } = context;
  context.spawn(() =>
    consumePassed(bus, context, async ({ ref, signal }) => {
      const repo = named(config.repos, signal.repo ?? "");
      const outcome =
        repo && signal.check ? await onRedCheck(context, repo, signal, signal.check) : noTask("No rule took it.");
      await explainDecision(bus, ref, outcome);
      return DONE;
    }),
  );
});
