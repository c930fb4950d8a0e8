import { expect, test } from "vitest";
import { openTroubles } from "#shared/store/notices.js";
import { providerBlock, recordFailure, recordReply, unpauseProviders } from "#shared/store/providers.js";
import { makeStack } from "../../support/stack.js";

const MINUTE = 60_000;
const provider = { name: "main", models: ["small", "large"] };

test("a lasting fault is told once and tried ever less often, until a reply comes", async () => {
  const bus = await (await makeStack()).connect();
  const titles = async () => (await openTroubles(bus)).map(({ title }) => title);
  let nowMs = 0;
  /** Fails each time that the provider may be asked, and gives the waits in minutes. */
  async function waitsAfter(failure, times) {
    const waits = [];
    while (waits.length < times) {
      for (const _ of ["one request", "another beside it"]) await recordFailure(bus, provider, failure, nowMs);
      const { until_ms, retry_at_ms } = await providerBlock(bus, "main", nowMs);
      waits.push(((until_ms ?? retry_at_ms) - nowMs) / MINUTE);
      nowMs = until_ms ?? retry_at_ms;
      expect(await providerBlock(bus, "main", nowMs)).toBeUndefined();
    }
    return waits;
  }

  expect(await waitsAfter({ kind: "suspended", message: "No quota." }, 6)).toEqual([15, 30, 60, 120, 240, 240]);
  expect(await titles()).toEqual(["Provider main is paused"]);
  await recordReply(bus, "main", "small", nowMs);
  expect(await titles()).toEqual([]);

  const waits = await waitsAfter({ kind: "rate_limited", retryAfterMs: MINUTE, message: "Slow." }, 18);
  expect([waits[0], waits[5], waits.at(-1), await titles()]).toEqual([
    1,
    1,
    240,
    ["Provider main keeps limiting requests"],
  ]);
  await recordReply(bus, "main", "small", nowMs);

  await recordFailure(bus, provider, { kind: "suspended", only: "model", message: "Retired." }, nowMs, "large");
  const isBlocked = async (model) => (await providerBlock(bus, "main", nowMs, model)) !== undefined;
  expect([await isBlocked("small"), await isBlocked("large")]).toEqual([false, true]);
  expect([await unpauseProviders(bus), await isBlocked("large"), await titles()]).toEqual([["main"], false, []]);
});
