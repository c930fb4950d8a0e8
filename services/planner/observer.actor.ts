import { DONE } from "#shared/bus/consume.js";
import { serviceActor } from "#shared/runtime/service-actor.js";
import { consumePassed } from "#shared/store/signals.js";
import { startReplanning } from "./observer/replan.js";
import { answerScans } from "./observer/scans.js";
import { startRemembering } from "./remember.js";
import { startRounds } from "./rounds.js";
import { readSkills } from "./skills/read-skills.js";
import { spendSpareQuota } from "./spare/spare.js";
import { triage } from "./triage.js";

serviceActor(async (context) => {
  const skills = await readSkills(context);
  context.spawn(() =>
    consumePassed(context.bus, context, (passed) => triage(context, skills, passed).then(() => DONE)),
  );
  context.spawn(() => answerScans(context));
  startRounds(context, skills);
  startReplanning(context);
  startRemembering(context);
  context.spawn(() => spendSpareQuota(context, skills));
});
