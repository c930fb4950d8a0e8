import fc from "fast-check";
import { expect, test } from "vitest";
import { charge, EMPTY_LEDGER, reserve, reservedFrom, settle, spentFrom } from "#shared/domain/ledger.js";

const DAY_MS = 1000;
const LIMIT = { tokens: 1000, usd: 1.5 };
const NOTHING = { tokens: 0, usd: 0 };
const accountAt = (nowMs) => ({ name: "daily", limit: LIMIT, resetsAtMs: (Math.floor(nowMs / DAY_MS) + 1) * DAY_MS });

const moves = fc.array(
  fc.record({
    kind: fc.constantFrom("reserve", "reserve", "open", "open", "close", "close", "settle", "wait"),
    who: fc.constantFrom("a", "b", "c", "d"),
    size: fc.integer({ min: 1, max: 600 }),
    rate: fc.constantFrom(0, 0.001, 0.004),
  }),
  { maxLength: 120, size: "max" },
);

test("no order of reservations, requests, crashes and midnights overspends a day or loses a charge", () => {
  let refusals = 0;
  fc.assert(
    fc.property(moves, (all) => {
      let ledger = EMPTY_LEDGER;
      let nowMs = 0;
      let spentToday = 0;
      const spenders = new Map();
      for (const { kind, who, size, rate } of all) {
        const account = accountAt(nowMs);
        const spender = spenders.get(who);
        const amount = (tokens) => ({ tokens, usd: tokens * (spender?.rate ?? rate) });
        if (kind === "wait") {
          nowMs += size;
          if (nowMs >= account.resetsAtMs) spentToday = 0;
        } else if (kind === "reserve" && !spender) {
          ledger = reserve(ledger, who, "lease", [{ account, amount: amount(size) }], nowMs);
          if (ledger.reservations[who]) spenders.set(who, { left: size, open: 0, rate });
          else refusals++;
        } else if (kind === "open" && spender?.open === 0) {
          spender.open = Math.min(size, spender.left);
          ledger = charge(ledger, who, { account, spent: NOTHING, inFlight: amount(spender.open) }, nowMs);
        } else if (kind === "close") {
          // With no spender, this is a stale holder reporting after its reservation was settled.
          const used = spender ? Math.min(size, spender.open) : size;
          ledger = charge(ledger, who, { account, spent: amount(used), inFlight: NOTHING }, nowMs);
          if (spender) spenders.set(who, { ...spender, left: spender.left - used, open: 0 });
          if (spender) spentToday += used;
        } else if (kind === "settle") {
          ledger = settle(ledger, who, [account], nowMs);
          spentToday += spender?.open ?? 0;
          spenders.delete(who);
        }
        const spent = spentFrom(ledger, "daily", nowMs);
        const reserved = reservedFrom(ledger, "daily");
        expect(spent.tokens).toBe(spentToday);
        expect(reserved.tokens).toBe([...spenders.values()].reduce((sum, { left }) => sum + left, 0));
        expect(spent.tokens + reserved.tokens).toBeLessThanOrEqual(LIMIT.tokens);
        expect(Math.round((spent.usd + reserved.usd) * 1e6)).toBeLessThanOrEqual(LIMIT.usd * 1e6);
      }
    }),
    { seed: 20270302, numRuns: 300 },
  );
  expect(refusals).toBeGreaterThan(100);
});
