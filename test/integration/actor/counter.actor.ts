import { setTimeout as sleep } from "node:timers/promises";
import { workerData } from "node:worker_threads";
import { runActor } from "#shared/actor/run-actor.js";

// As a slow host would, while it loads the code.
if (workerData?.loaded) Atomics.wait(workerData.loaded, 0, 0);

runActor(async (self) => {
  if (self.args?.failWith) throw Object.assign(new Error("cannot start"), { name: self.args.failWith });
  let count = 0;
  for (const step of ["first", "second"]) self.onStop(() => self.host.note(`cleaned up ${step}`));
  const forever = () => new Promise(() => {});
  return {
    async increment() {
      const before = count;
      await sleep(1);
      count = before + 1;
      return count;
    },
    refuse() {
      throw new Error("no");
    },
    hang: forever,
    hangOnStop: () => self.onStop(forever),
    finish: () => self.exit({ reason: "normal" }),
    crash: () => void Promise.reject(new Error("boom")),
    spin() {
      for (;;);
    },
    leak() {
      for (const kept = []; ; ) kept.push(new Array(100_000).fill(kept.length));
    },
  };
});
