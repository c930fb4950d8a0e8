import { type Command, InvalidArgumentError, Option } from "commander";
import { buildDigest } from "#shared/app/digest.js";
import { parseDurationMs } from "#shared/base/quantity.js";
import { configOrDefaults } from "../config-or-defaults.js";
import { addExamples } from "../examples.js";
import { print } from "../output.js";
import { renderDigest } from "../render/digest.js";
import { withBus } from "../with-bus.js";

const DAY_MS = 86_400_000;
/** As long as task events are kept. */
const MAX_DAYS = 30;

function parseSpanMs(text: string): number {
  const spanMs = parseDurationMs(text);
  if (spanMs !== undefined && spanMs <= MAX_DAYS * DAY_MS) return spanMs;
  throw new InvalidArgumentError(`Give a duration such as 12h or 7d, of at most ${MAX_DAYS} days.`);
}

export function define(command: Command): void {
  const since = new Option("--since <duration>", "how far back to look for ended tasks");
  command.addOption(since.default(DAY_MS, "24h").argParser(parseSpanMs)).action(async (options: { since: number }) => {
    const config = configOrDefaults();
    const nowMs = Date.now();
    print(await withBus((bus) => buildDigest(bus, config, nowMs, nowMs - options.since)), renderDigest);
  });
  addExamples(command, {
    "nightkeep digest": "see what the night brought",
    "nightkeep digest --since 3d": "catch up after a weekend",
  });
}
