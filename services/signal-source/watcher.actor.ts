import { ensureStream } from "#shared/bus/stream.js";
import { serviceActor } from "#shared/runtime/service-actor.js";
import { INBOXES } from "#shared/store/signals.js";
import { startFailedTasks } from "./failed-tasks.js";
import { startForges } from "./forges.js";
import { startHeads, startReports } from "./heads.js";
import { startSessions } from "./sessions.js";
import { startTicks } from "./ticks.js";

// By the time it is ready, all that is due at a start is on record, where `signalsSettled` sees it.
serviceActor(async (context) => {
  const repoStates = startReports(context);
  startFailedTasks(context);
  await Promise.all([
    ensureStream(context.bus, INBOXES.public),
    startHeads(context, repoStates),
    startForges(context),
    startSessions(context),
    startTicks(context),
  ]);
});
