import { expect, test } from "vitest";
import { parseConfig } from "#shared/config/load.js";
import { routeOf } from "#shared/config/spending.js";
import { stepsOf } from "#shared/domain/plan.js";
import { byTheClock, NO_SPARE_STATE, nextChangeMs, opened, stopped } from "#shared/domain/spare.js";

const nightly = { window: { startMinute: 23 * 60, endMinute: 7 * 60 }, zone: "Europe/Oslo" };
const at = (time) => Date.parse(`2026-03-${time}Z`);

test("the window opens and ends by the local clock, through a clock change", () => {
  expect(byTheClock(NO_SPARE_STATE, nightly, at("28T21:59"))).toBe(NO_SPARE_STATE);
  expect(nextChangeMs(NO_SPARE_STATE, nightly, at("28T21:59"))).toBe(at("28T22:00"));
  const open = byTheClock(NO_SPARE_STATE, nightly, at("28T22:00"));
  expect(nextChangeMs(open, nightly, at("28T22:00"))).toBe(at("29T05:00"));
  expect(byTheClock(open, nightly, at("29T04:59"))).toBe(open);
  expect(byTheClock(open, nightly, at("29T05:00")).window.stop_reason).toBe("window_ended");
});

test("a stopped window keeps its reason, and stays stopped until the next night", () => {
  const done = stopped(byTheClock(NO_SPARE_STATE, nightly, at("20T22:00")), "no_work");
  expect(stopped(done, "cancelled")).toBe(done);
  expect(byTheClock(done, nightly, at("21T02:00"))).toBe(done);
  expect(byTheClock(done, nightly, at("21T12:00"))).toBe(done);
  expect(byTheClock(done, nightly, at("21T22:00")).window.stop_reason).toBeNull();
});

test("a window opened by hand runs on into the night's, and one that ran out during downtime does not", () => {
  const byHand = opened(NO_SPARE_STATE, at("20T20:00"), at("20T23:00"));
  expect(byTheClock(byHand, nightly, at("20T22:00")).window).toMatchObject({
    started_at: "2026-03-20T20:00:00.000Z",
    ends_at: "2026-03-21T06:00:00.000Z",
  });
  expect(byTheClock(byHand, nightly, at("23T23:30")).window.started_at).toBe("2026-03-23T23:30:00.000Z");
});

function route(billing, type = "code") {
  const config = parseConfig(
    `[[providers]]\nname = "paid"\napi = "anthropic"\nbase_url = "http://127.0.0.1:1"\nmodels = ["dear"]
    [[providers]]\nname = "plan"\napi = "openai-chat"\nbase_url = "http://127.0.0.1:1"\nmodels = ["a", "b"]\n${billing}
    [agents.claude]\nprovider = "paid"\ntypes = ["docs"]`,
    "nightkeep.toml",
  );
  const origin = { spare_window: "2026-03-20T22:00:00.000Z", spare_route: { provider: "plan", model: "b" } };
  const { agent, provider, model } = routeOf(config, { plan: {}, type, origin }, stepsOf({})[0]);
  return [agent.name, provider.name, model];
}

test("spare work goes to its subscription, with an agent that speaks its API, and never to a metered provider", () => {
  const subscription = 'billing = "subscription"\ntoken_limit = "5M"\nreset_window = "5h"';
  expect(route(subscription)).toEqual(["builtin", "plan", "b"]);
  expect(route(subscription, "docs")).toEqual(["builtin", "plan", "b"]);
  expect(() => route('billing = "metered"')).toThrow('"plan" is no longer a subscription');
});
