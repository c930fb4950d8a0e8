import { streamState } from "#shared/bus/stream.js";
import {
  consumePassed,
  filterProgress,
  INBOXES,
  listDecisions,
  passedBacklog,
  sendSignal,
} from "#shared/store/signals.js";
import { makeRepo } from "../../support/repo.js";
import { makeStack } from "../../support/stack.js";
import { until } from "../../support/wait.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;

export const total = (rows, outcome) =>
  rows.filter((row) => row.outcome === outcome).reduce((sum, row) => sum + row.count, 0);

/** An installation on a fake clock with the repo "api". `toml` goes on from inside that repo's table. */
export async function signalStack(toml = "", now = "2026-06-01T12:00Z", timezone = "UTC") {
  const repo = makeRepo({ "README.md": "hello" }, { name: "api" });
  const config = `timezone = "${timezone}"\n[[repos]]\nurl = "${repo.url}"\n${toml}`;
  const stack = await makeStack({ config, now });
  const bus = await stack.connect();

  /** The decisions, newest first, once `count` public signals have come and the filter has nothing left to do. */
  async function decided(count = 0) {
    await until("the signals are stored", async () => (await streamState(bus, INBOXES.public)).lastSequence >= count);
    await until("the filter has settled", async () => (await filterProgress(bus, stack.clock.now())).settled);
    return listDecisions(bus, 5000);
  }

  /** Takes what waits for the planner. */
  async function passed() {
    const signals = [];
    const stop = new AbortController();
    const consuming = consumePassed(bus, { signal: stop.signal, log: console }, async ({ signal }) => {
      signals.push(signal);
    });
    await until("every passed signal is taken", async () => (await passedBacklog(bus)) === 0);
    stop.abort();
    await consuming;
    return signals;
  }

  return {
    stack,
    bus,
    repo,
    decided,
    passed,
    send: (kind, body) => sendSignal(bus, kind, body),
    /** As `nats pub` does it: no headers and no acknowledgement. */
    publish: (kind, body) =>
      bus.nats.publish(`nightkeep.signal.${kind}`, typeof body === "string" ? body : JSON.stringify(body)),
  };
}
