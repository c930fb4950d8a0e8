import { z } from "zod";
import { typedText } from "./input.js";

const PRIORITY = "must be a number from 0 (first) to 4 (last)";
const COUNT = "must be a whole number, 0 or more";

/** The words and flags of `nightkeep run`. `plan` is the text of a plan file. */
export const NEW_TASK = {
  goal: typedText().nullish(),
  plan: typedText("must be the text of a plan, in TOML").nullish(),
  repo: typedText().nullish(),
  type: typedText().nullish(),
  priority: z.int(PRIORITY).min(0, PRIORITY).max(4, PRIORITY).nullish(),
  tool_calls: z.int(COUNT).min(0, COUNT).nullish(),
};
export type NewTaskBody = z.input<z.ZodObject<typeof NEW_TASK>>;
