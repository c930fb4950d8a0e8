import { InvalidArgumentError, Option } from "commander";
import { parseCount } from "#shared/base/quantity.js";

const MAX_COUNT = 1e9;

/** The `--limit` of every command that lists. */
export function limitOption(): Option {
  return new Option("--limit <count>", "how many to show, newest first").default(200).argParser((text) => {
    const count = parseCount(text);
    if (!count) throw new InvalidArgumentError("Give a whole number, 1 or more.");
    return Math.min(count, MAX_COUNT);
  });
}
