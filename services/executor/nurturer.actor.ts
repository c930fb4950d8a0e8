import { Bell } from "#shared/domain/bell.js";
import { heldBackBy } from "#shared/domain/task/hold-back.js";
import { sweepWorkspaces } from "#shared/sandbox/workspace.js";
import { createRedactor } from "#shared/service/redact.js";
import { serviceActor } from "#shared/service/service-actor.js";
import { followPause, isPaused } from "#shared/store/control.js";
import { unblockChanged } from "#shared/store/providers.js";
import { workOnTasks } from "#shared/store/work-on-tasks.js";
import { AgentSlots } from "./pool/agent-slots.js";
import { Capacity, firstNeedOf } from "./pool/capacity.js";
import { StepPool } from "./pool/step-pool.js";
import { HeadStart } from "./run/head-start.js";
import { runTask } from "./run/run-task.js";

serviceActor(async (context) => {
  const { bus, config, signal } = context;
  const { mode, limits } = config;
  const bell = new Bell();
  const slots = new AgentSlots(context, limits.maxConcurrentAgents);
  const capacity = new Capacity(slots, limits.maxConcurrentAgents, bell.ring);
  const headStart = new HeadStart(context);
  const executor = {
    context,
    pool: new StepPool(limits.maxConcurrentAgents),
    headStart,
    redact: createRedactor(config),
  };

  await Promise.all([unblockChanged(bus, config.providers), sweepWorkspaces(context.dataDir)]);
  let paused = await isPaused(bus);
  context.spawn(() =>
    followPause(bus, signal, (isNowPaused) => {
      paused = isNowPaused;
      bell.ring();
    }),
  );

  workOnTasks(context, {
    stages: ["execute"],
    bell,
    onQueueChange(changed, queue) {
      slots.notice(changed);
      if (mode === "work") headStart.notice(changed, queue);
    },
    admits: (entry, queue) => !heldBackBy(entry, queue, { mode, paused, maxOpenOffers: limits.maxOpenOffers }),
    kindOfRoom: firstNeedOf,
    findRoom: (entry) => capacity.admit(firstNeedOf(entry)),
    work: (held, share) => runTask(executor, held, share),
  });
});
