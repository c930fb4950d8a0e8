import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { getTask } from "#shared/store/tasks.js";
import { openBus } from "../../support/bus.js";
import { NEWER_NATS, NEWEST_NATS, OLDEST_NATS, startNats } from "../../support/nats.js";
import { fixMinimist } from "./minimist-job.js";

const SERVERS = [
  ["the oldest supported server", OLDEST_NATS, /^2\.9\./],
  ["2.10", NEWER_NATS, /^2\.10\./],
  // 2.12 is the first that refuses unknown fields.
  ["the newest server", NEWEST_NATS, /^(2\.(1[2-9]|[2-9]\d)|[3-9]\.\d+)\./],
];

test.each(SERVERS)("the main job runs on %s, when up starts it", async (_name, program, versions) => {
  const version = /\d+\.\d+\.\d+/.exec(execFileSync(program, ["--version"]).toString())[0];
  expect(version).toMatch(versions);
  const { stack, task } = await fixMinimist("openai-chat", { NIGHTKEEP_NATS_SERVER: program });
  const log = readFileSync(join(stack.data, "nats", "server.log"), "utf8");
  expect(/Version: +(\S+)/.exec(log)[1]).toBe(version);
  expect(log).not.toMatch(/invalid JetStream request|\[ERR\]/i);

  // As after an upgrade of the system's server: the newest opens what this one stored.
  const shown = await stack.cli(["diff", task.id], { env: { NIGHTKEEP_NATS_SERVER: NEWEST_NATS } });
  expect(shown.stdout).toContain("+++ b/index.js");
});

test.each([SERVERS[0], SERVERS[2]])(
  "the main job runs on %s, when NATS_URL names it",
  async (_name, program, versions) => {
    const nats = await startNats({ program });
    const bus = await openBus(nats);
    const { task } = await fixMinimist("openai-chat", nats.env);
    expect(bus.serverVersion).toMatch(versions);
    expect((await getTask(bus, task.id)).state).toBe("offered");
  },
);
