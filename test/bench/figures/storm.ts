import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { AckPolicy } from "nats";
import { streamState } from "#shared/bus/stream.js";
import { filterProgress, INBOXES } from "#shared/store/signals.js";
import { makeRepo } from "../../support/repo.js";
import { until } from "../../support/wait.js";
import { startInstallation } from "../installation.js";
import { elapsedMs, medians } from "../rounds.js";
import { atLeastTimes, atMostTimes } from "../row.js";
import { timeAndPeak } from "../usage.js";

const SIGNALS = 100_000;
const KEYS = 100;
const SENT_AT_ONCE = 2000;
const ROUNDS = 3;

const perSecond = (ms) => (SIGNALS / ms) * 1000;

/** Both sides find the whole storm stored, so the speed of its sender counts for neither. */
export async function storm() {
  const repo = makeRepo({ "README.md": "An app\n" });
  const { bus, pidOf } = await startInstallation({ repos: [{ url: repo.url }], planner: { observer: false } });
  const filter = pidOf("filter");
  const peaksMb = [];

  async function figure() {
    process.kill(filter, "SIGSTOP");
    await send(bus, "nightkeep.signal.deploy_failed").finally(() => process.kill(filter, "SIGCONT"));
    const { ms, peakMb } = await timeAndPeak([filter], async () => {
      while (!(await filterProgress(bus, Date.now())).settled) await sleep(50);
    });
    peaksMb.push(peakMb);
    await until("the inbox is emptied", async () => (await streamState(bus, INBOXES.public)).messages < SIGNALS / 10);
    return perSecond(ms);
  }

  async function baseline() {
    await bus.manager.streams.add({ name: "BASELINE", subjects: ["baseline"] });
    await send(bus, "baseline");
    await bus.manager.consumers.add("BASELINE", { durable_name: "bare", ack_policy: AckPolicy.Explicit });
    const consumer = await bus.js.consumers.get("BASELINE", "bare");
    const ms = await elapsedMs(async () => {
      for await (const message of await consumer.consume({ max_messages: 1000 })) {
        message.json();
        message.ack();
        if (message.seq === SIGNALS) break;
      }
      await bus.nats.flush();
    });
    await bus.manager.streams.delete("BASELINE");
    return perSecond(ms);
  }

  const rates = await medians(ROUNDS, { figure, baseline });
  const memory = { figure: peaksMb.at(-1), baseline: peaksMb[0], target: atMostTimes(1.1) };
  return [
    { name: "A storm of 100,000 signals", unit: "/s", ...rates, target: atLeastTimes(0.5) },
    { name: "The filter's peak memory, storm 4 against 1", unit: "MB", ...memory },
  ];
}

/** Core publishes. The last of each batch asks for the stream's answer, so that the server is never overrun. */
async function send(bus, subject) {
  for (let n = 1; n <= SIGNALS; n++) {
    const body = JSON.stringify({ id: randomUUID(), key: `job-${n % KEYS}`, summary: `Run ${n} timed out` });
    if (n % SENT_AT_ONCE === 0) await bus.js.publish(subject, body, { timeout: 60_000 });
    else bus.nats.publish(subject, body);
  }
}
