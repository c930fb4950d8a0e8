import { setTimeout as sleep } from "node:timers/promises";
import { taskId } from "#shared/domain/task/new-task.js";
import { idleInstallation, seedEnded } from "../../integration/commands/seed.js";
import { descendantsOf } from "../../support/process.js";
import { makeRepo } from "../../support/repo.js";
import { onTestFinished } from "../cleanups.js";
import { elapsedMs, medians } from "../rounds.js";
import { atMostTimes } from "../row.js";
import { untilAtRest } from "../usage.js";

const ENDED = 5000;
const ENDINGS = [...Array(4).fill("merged"), ...Array(3).fill("done"), "failed", "failed", "declined"];
/** The reconciler's second pass has begun by then. */
const START_MS = 12_000;

async function installationWith(ended) {
  const repo = makeRepo({ "README.md": "An app\n" });
  const stack = await idleInstallation({ repos: [{ name: "app", url: repo.url }] });
  for (let first = 0; first < ended; first += ENDINGS.length)
    await Promise.all(ENDINGS.map((state, n) => seedEnded(stack.bus, taskId("ended", first + n), state)));
  const up = await stack.up();
  onTestFinished(up.stop);
  await sleep(START_MS);
  await untilAtRest(descendantsOf(up.pid).map(({ pid }) => pid));
  return stack;
}

/** All of the tasks ended within the digest's period, which is the worst case. */
export async function history() {
  const [empty, full] = [await installationWith(0), await installationWith(ENDED)];
  const time = (stack, command, expected) => () =>
    elapsedMs(async () => {
      const { code, stdout, stderr } = await stack.cli([command]);
      if (code !== 0 || !stdout.includes(expected)) throw new Error(`${command} said: ${stdout}${stderr}`);
    });
  const row = async (command, withNone, withAll) => ({
    name: `\`${command}\` with 5,000 ended tasks`,
    unit: "ms",
    ...(await medians(9, { figure: time(full, command, withAll), baseline: time(empty, command, withNone) })),
    target: atMostTimes(1.5),
  });
  return [await row("status", "none open", "none open"), await row("digest", "Spent since", "Merged (2000)")];
}
