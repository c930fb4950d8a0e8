import { setTimeout as sleep } from "node:timers/promises";
import { startModel } from "../../support/model.js";
import { makeRepo } from "../../support/repo.js";
import { bareNodeMs } from "../bare-node.js";
import { install } from "../installation.js";
import { medians } from "../rounds.js";
import { atMostTimes } from "../row.js";

/** Each round starts on an empty data folder, so it also creates every stream. */
export async function startUp() {
  const repo = makeRepo({ "README.md": "An app\n" });
  const settings = { repos: [{ url: repo.url, test: "true" }], providers: [(await startModel()).provider()] };

  async function figure() {
    const stack = await install(settings);
    const startedAt = performance.now();
    const up = stack.spawnCli(["up", "--json"]);
    while (up.isRunning && !up.stdout.endsWith("}\n")) await sleep(5);
    const tookMs = performance.now() - startedAt;
    if ((await up.stop()) !== 0) throw new Error(`up failed: ${up.stderr}`);
    return tookMs;
  }

  const times = await medians(5, { figure, baseline: bareNodeMs });
  return [{ name: "`up` to ready", unit: "ms", ...times, target: atMostTimes(80) }];
}
