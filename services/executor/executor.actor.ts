import { messageOf } from "#shared/base/problem.js";
import { repeat } from "#shared/base/repeat.js";
import { Wakeup } from "#shared/base/wakeup.js";
import { createRedactor } from "#shared/config/redact.js";
import { heldBackBy } from "#shared/domain/task/queue-entry.js";
import { serviceActor } from "#shared/runtime/service-actor.js";
import { workOnTasks } from "#shared/runtime/work-on-tasks.js";
import { sweepIgnoredOutput } from "#shared/sandbox/ignored-output.js";
import { sweepWorkspaces } from "#shared/sandbox/workspace.js";
import { followPause, isPaused } from "#shared/store/control.js";
import { unblockChanged } from "#shared/store/providers.js";
import { queueStore } from "#shared/store/queue.js";
import { Capacity, firstNeedOf } from "./capacity.js";
import { StepPool } from "./pool/step-pool.js";
import { prefetcher } from "./prefetch.js";
import { runTask } from "./run-task.js";

const SWEEP_EVERY_MS = 600_000;

serviceActor(async (context) => {
  const { bus, config, signal } = context;
  const { mode, limits } = config;
  const wakeup = new Wakeup();
  const capacity = new Capacity(context, limits.maxConcurrentAgents, wakeup.wake);
  const executor = { context, pool: new StepPool(limits.maxConcurrentAgents), redact: createRedactor(config) };

  await Promise.all([unblockChanged(bus, config.providers), sweepWorkspaces(context.dataDir)]);
  let paused = await isPaused(bus);
  context.spawn(() =>
    followPause(bus, signal, (isNowPaused) => {
      paused = isNowPaused;
      wakeup.wake();
    }),
  );

  const isOpen = async (id: string) => (await queueStore(bus).get(id)) !== undefined;
  context.spawn(() =>
    repeat({ signal }, async () => {
      await sweepIgnoredOutput(context.cacheDir, isOpen).catch((error) =>
        context.log.warn(`Kept build output was not swept: ${messageOf(error)}`),
      );
      return { afterMs: SWEEP_EVERY_MS };
    }),
  );

  workOnTasks(context, {
    stages: ["execute"],
    wakeup,
    onQueue: prefetcher(context),
    admits: (entry, queue) =>
      !capacity.waitsFor(entry.repo) &&
      !heldBackBy(entry, queue, { mode, paused, maxOpenOffers: limits.maxOpenOffers }),
    kindOfSlot: firstNeedOf,
    findSlot: (entry, queue) => capacity.admit(firstNeedOf(entry), queue),
    work: (held, granted) => runTask(executor, held, granted),
  });
});
