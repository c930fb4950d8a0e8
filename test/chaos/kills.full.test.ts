import { it } from "vitest";
import { workThroughKills } from "./kills.js";

it("offers 20 tasks once each through 9 kills", { timeout: 1_200_000 }, () =>
  workThroughKills({ tasks: 20, rounds: 1 }),
);
