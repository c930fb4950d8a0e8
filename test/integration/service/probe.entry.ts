import { pathToFileURL } from "node:url";
import { systemClock } from "#shared/base/clock.js";
import { packageFile } from "#shared/base/paths.js";
import { runService } from "#shared/runtime/run-service.js";

const fakeClock = pathToFileURL(packageFile("test/.build/test/support/fake-clock.entry.js")).href;
const code = await runService({
  name: "planner",
  clock: process.env.PROBE_FAKE_CLOCK ? fakeClock : systemClock,
  actors: [{ name: "probe", file: "test/.build/test/integration/service/probe.actor.js" }],
  needsSandbox: Boolean(process.env.PROBE_NEEDS_SANDBOX),
});
process.exit(code);
