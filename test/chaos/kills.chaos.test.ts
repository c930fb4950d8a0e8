import { it } from "vitest";
import { workThroughKills } from "./kills.js";

it("offers 100 tasks once each through 45 kills", { timeout: 3_600_000 }, () =>
  workThroughKills({ tasks: 100, rounds: 5 }),
);
