/**
 * How a reply ended. `garbled`: the model meant to call a tool, and the provider could not read the call. `broken`: the
 * provider itself gave up.
 */
export type Ending = "complete" | "cut_off" | "filtered" | "garbled" | "broken";

const ENDINGS: [RegExp, Ending][] = [
  [/malformed|unexpected_tool_call|tool_use_failed/i, "garbled"],
  [/length|max_(output_)?tokens|context_window|pause_turn/i, "cut_off"],
  [/filter|refusal|safety|sensitive|recitation|prohibited|blocklist|spii/i, "filtered"],
  [/error|abort|cancel|insufficient_system_resource|timeout/i, "broken"],
];

/** From any API's word for it. Servers have many words for an ordinary end, so that is what an unknown one means. */
export function endingOf(reason: string, hasCalls: boolean): Ending {
  if (!hasCalls && /^(tool_calls|tool_use|function_call)$/.test(reason)) return "garbled";
  return ENDINGS.find(([words]) => words.test(reason))?.[1] ?? "complete";
}
