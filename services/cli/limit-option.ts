import { InvalidArgumentError, Option } from "commander";

/** The `--limit` of every command that lists. */
export function limitOption(): Option {
  return new Option("--limit <count>", "how many to show, newest first").default(200).argParser((text) => {
    if (!/^0*[1-9]\d{0,8}$/.test(text.trim())) throw new InvalidArgumentError("Give a whole number, 1 or more.");
    return Number(text);
  });
}
