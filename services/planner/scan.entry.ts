// Stands in for a planner that is not running, for as long as `nightkeep scan` holds its standard input open.
// It answers scans and does nothing else, so a dry run starts no routine or backlog on the side.

import { randomUUID } from "node:crypto";
import { loadClock, systemClock } from "#shared/base/clock.js";
import { connectBus, requireNatsSettings } from "#shared/bus/connect.js";
import { loadConfig } from "#shared/config/load.js";
import { metricsTo } from "#shared/domain/metrics.js";
import { claimServiceFolder, dataRoot } from "#shared/runtime/data-folder.js";
import { answerScans } from "./observer/observe.js";

const stop = new AbortController();
process.stdin.on("end", () => stop.abort()).resume();
process.on("SIGINT", () => stop.abort());

const config = loadConfig();
const bus = await connectBus({
  ...requireNatsSettings(process.env),
  replicas: config.nats.replicas,
  name: "scan",
  wait: false,
});
await answerScans({
  ...{ bus, config, signal: stop.signal, instance: `scan-${randomUUID()}` },
  clock: await loadClock(systemClock),
  dataDir: await claimServiceFolder(dataRoot(), "planner"),
  metrics: metricsTo(() => {}),
});
await bus.close();
process.exit();
