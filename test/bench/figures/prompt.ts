import { submitTask } from "#shared/app/actions.js";
import { held, say, startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { until } from "../../support/wait.js";
import { startInstallation } from "../installation.js";
import { atMost, tokensIn } from "../row.js";

/** What a provider can cache: all that comes before the task's own message. */
const prefixOf = ({ body, system }) => JSON.stringify([body.tools, system]);

/** Two tasks with nothing in common, in repos that have no AGENTS.md and no memory. */
export async function prompt() {
  const model = await startModel([held(say("Done."))]);
  const repos = ["api", "web"].map((name) => makeRepo({ "README.md": `${name}\n` }, { name }));
  const { bus, config } = await startInstallation({
    repos: repos.map(({ name, url }) => ({ url, test: `grep ${name} README.md` })),
    providers: [model.provider()],
  });
  await submitTask(bus, config, { repo: "api", goal: "Handle empty input" }, Date.now());
  await submitTask(bus, config, { repo: "web", goal: "Rename the login page", toolCalls: 7 }, Date.now());
  await until("both agents have asked", () => model.requests.length === 2);

  const [first, second] = model.requests;
  const figure = Math.max(tokensIn(first.text), tokensIn(second.text));
  const stable = { text: "identical, < 900", holds: (size) => size < 900 && prefixOf(first) === prefixOf(second) };
  return [
    { name: "The built-in agent's first request", unit: "tokens", figure, target: atMost(1200) },
    { name: "Its prefix, in two tasks", unit: "tokens", figure: tokensIn(prefixOf(first)), target: stable },
  ];
}
