import { serviceActor } from "#shared/runtime/service-actor.js";
import { consumePassed } from "#shared/store/signals.js";
import { answerScans } from "./observer/observe.js";
import { startReplanning } from "./observer/replan.js";
import { startRemembering } from "./remember.js";
import { startRounds } from "./rounds.js";
import { readSkills } from "./skills/run-skill.js";
import { spendSpareQuota } from "./spare/spare.js";
import { triage } from "./triage.js";

serviceActor(async (context) => {
  const skills = await readSkills(context);
  context.spawn(() => consumePassed(context.bus, context, (passed) => triage(context, skills, passed)));
  context.spawn(() => answerScans(context));
  startRounds(context, skills);
  startReplanning(context);
  startRemembering(context);
  context.spawn(() => spendSpareQuota(context, skills));
});
