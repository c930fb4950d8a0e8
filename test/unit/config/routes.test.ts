import { expect, test } from "vitest";
import { parseConfig } from "#shared/config/load.js";
import { modelsOf, routesLeft, taskClaims, worstCostOf } from "#shared/config/spending.js";
import { aTask, START } from "../../support/tasks.js";

const provider = (name, prices) => `[[providers]]
name = "${name}"
api = "openai-chat"
base_url = "https://${name}.example.com/v1"
models = ${JSON.stringify(Object.keys(prices))}
${Object.entries(prices)
  .map(([model, usd]) => `prices.${model} = { input = ${usd}, output = 0 }`)
  .join("\n")}
`;
const configWith = (agent, name = "builtin") =>
  parseConfig(
    `${provider("near", { small: 1, large: 5 })}${provider("far", { huge: 10 })}[agents.${name}]\n${agent}`,
    "a.toml",
  );
const LADDER = 'effort = "low"\nstronger_models = ["large", { model = "huge", effort = "high" }]';

test("each rejected attempt leads to the next stronger model, and reserves at its price", () => {
  const config = configWith(LADDER);
  const attempts = [0, 1, 2, 3].map((rejections) => {
    const task = { ...aTask(), rejections };
    const [{ provider, model, effort }] = routesLeft(config, task);
    return [provider.name, model, effort, taskClaims(config, task, START)[0].amount.usd];
  });
  const top = ["far", "huge", "high", 4];
  expect(attempts).toEqual([["near", "small", "low", 0.4], ["near", "large", undefined, 2], top, top]);
  expect(worstCostOf(config, aTask({ maxAttempts: 3 }), START)).toEqual({ tokens: 3 * 420_000, usd: 6.4 });
});

test("another agent may not ask for a stronger model before its turn", () => {
  const config = configWith(`command = ["mine"]\ntypes = ["code"]\n${LADDER}`, "mine");
  expect([0, 1].map((rejections) => modelsOf(routesLeft(config, { ...aTask(), rejections })[0]))).toEqual([
    ["small"],
    ["large", "small"],
  ]);
});

test.each([
  ['stronger_models = [{ model = "huge", provider = "fra" }]', /stronger_models.*Did you mean "far"/],
  ['stronger_models = ["unpriced"]\n[limits]\ndaily_usd = 5', /has none for "unpriced"/],
  ['effort = "hihg"', /effort.*high/],
])("%s is refused", (agent, message) => {
  expect(() => configWith(agent)).toThrow(message);
});
