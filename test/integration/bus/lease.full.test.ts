import { expect, it } from "vitest";
import { pause } from "#shared/base/wakeup.js";
import { asLeader, tryLease } from "#shared/bus/lease.js";
import { inBackground, openBus } from "../../support/bus.js";
import { startNats } from "../../support/nats.js";
import { until } from "../../support/wait.js";

it("stops a leader that is cut off before the next one starts, while a connected holder keeps its lease", async () => {
  const nats = await startNats();
  const [cutOff, connected] = [await openBus(nats), await openBus(nats)];
  const kept = await tryLease(connected, "kept", "b");
  const events = [];
  const lead = (holder) => async (signal) => {
    events.push(`${holder} leads`);
    await pause(600_000, signal);
    events.push(`${holder} stops`);
  };
  const lease = await tryLease(cutOff, "leader", "a");
  void lead("a")(lease.lost);
  inBackground((signal) => asLeader(connected, { name: "leader", holder: "b", signal }, lead("b")));
  await cutOff.nats.close();
  await until("the other leads", () => events.includes("b leads"));
  expect(events).toEqual(["a leads", "a stops", "b leads"]);
  expect(kept.lost.aborted).toBe(false);
  expect(await tryLease(connected, "kept", "c")).toBeUndefined();
  await kept.release();
});
