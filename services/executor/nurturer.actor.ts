import { Wakeup } from "#shared/base/wakeup.js";
import { createRedactor } from "#shared/config/redact.js";
import { heldBackBy } from "#shared/domain/task/hold-back.js";
import { serviceActor } from "#shared/runtime/service-actor.js";
import { workOnTasks } from "#shared/runtime/work-on-tasks.js";
import { sweepWorkspaces } from "#shared/sandbox/workspace.js";
import { followPause, isPaused } from "#shared/store/control.js";
import { unblockChanged } from "#shared/store/providers.js";
import { AgentSlots } from "./pool/agent-slots.js";
import { Capacity, firstNeedOf } from "./pool/capacity.js";
import { StepPool } from "./pool/step-pool.js";
import { HeadStart } from "./run/head-start.js";
import { runTask } from "./run/run-task.js";

serviceActor(async (context) => {
  const { bus, config, signal } = context;
  const { mode, limits } = config;
  const wakeup = new Wakeup();
  const slots = new AgentSlots(context, limits.maxConcurrentAgents);
  const capacity = new Capacity(slots, limits.maxConcurrentAgents, wakeup.wake);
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
      wakeup.wake();
    }),
  );

  workOnTasks(context, {
    stages: ["execute"],
    wakeup,
    onQueueChange(changed, queue) {
      slots.notice(changed);
      if (mode === "work") headStart.notice(changed, queue);
    },
    admits: (entry, queue) => !heldBackBy(entry, queue, { mode, paused, maxOpenOffers: limits.maxOpenOffers }),
    kindOfSlot: firstNeedOf,
    findSlot: (entry) => capacity.admit(firstNeedOf(entry)),
    work: (held, share) => runTask(executor, held, share),
  });
});
