import type { Command } from "commander";

/** Ends a command's `--help` with examples: `{ "nightkeep tasks --json": "what it does" }`. */
export function addExamples(command: Command, examples: Record<string, string>): Command {
  const lines = Object.entries(examples).map(([line, purpose]) => `  # ${purpose}\n  ${line}`);
  return command.addHelpText("after", `\nExamples:\n${lines.join("\n\n")}`);
}
