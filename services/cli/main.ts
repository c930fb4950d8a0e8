#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { Command, CommanderError } from "commander";
import { packageFile } from "#shared/base/paths.js";
import { isProblem, messageOf } from "#shared/base/problem.js";
import { withSourceLines } from "#shared/base/stack-trace.js";
import { COMMANDS } from "./command-list.js";
import { addExamples, EXIT, flushOutput, isJsonOutput, print, say, useJsonOutput, warn } from "./output.js";

/** The command that the arguments name, found before parsing so that only its module is loaded. */
function namedCommand(args: string[]): string | undefined {
  return args.find((arg, index) => Object.hasOwn(COMMANDS, arg) && args[index - 1] !== "--config");
}

async function buildProgram(args: string[], writeOut: (text: string) => void): Promise<Command> {
  const program = new Command("nightkeep")
    .description("Looks after git repositories while you are away.")
    .version(JSON.parse(readFileSync(packageFile("package.json"), "utf8")).version)
    .option("--config <file>", "the config file (default: $NIGHTKEEP_CONFIG, or ./nightkeep.toml)")
    .option("--json", "print one JSON value on standard output, and nothing else there")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ writeOut, writeErr: warn, outputError: () => {} })
    .exitOverride()
    .on("option:config", (file: string) => {
      // Through the environment it reaches `loadConfig` and every child process alike.
      process.env.NIGHTKEEP_CONFIG = file;
    });
  addExamples(program, {
    "nightkeep verify": "judge the change in this checkout, with no key and no config",
    "nightkeep demo": "watch the whole pipeline on a sample repo, with no key",
    "nightkeep init && nightkeep doctor && nightkeep up": "look after the repo in this folder",
    'nightkeep run "Handle empty input" --wait': "give it a task, and follow it",
  }).addHelpText(
    "after",
    "\nExit codes: 0 success, 1 the work failed, 2 bad usage, config or input, 3 a person is needed.",
  );
  const named = namedCommand(args);
  for (const [name, { summary, load }] of Object.entries(COMMANDS)) {
    const command = program.command(name).summary(summary).description(summary);
    if (name === named) (await load()).define(command);
  }
  return program;
}

function fail(message: string, code: number, detail = ""): void {
  if (isJsonOutput()) print({ v: 1, error: message, exit_code: code }, () => message);
  warn(`nightkeep: ${message}${detail && `\n${detail}`}`);
  process.exitCode = code;
}

async function main(args: string[]): Promise<void> {
  // Looked for by hand, because bad usage must be reported as JSON too.
  if (args.slice(0, args.includes("--") ? args.indexOf("--") : undefined).includes("--json")) useJsonOutput();
  let helpText = "";
  try {
    const program = await buildProgram(args, (text) => {
      helpText += text;
    });
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    if (isProblem(error)) return fail(error.message, EXIT.badInput);
    if (!(error instanceof CommanderError))
      return fail(messageOf(error), EXIT.failed, error instanceof Error ? withSourceLines(error.stack ?? "") : "");
    if (error.exitCode === 0) return isJsonOutput() ? print({ v: 1, text: helpText }, () => "") : say(helpText);
    const message = error.code === "commander.help" ? "Name a command." : error.message.replace(/^error: /, "");
    fail(message, EXIT.badInput, `See \`${["nightkeep", namedCommand(args), "--help"].filter(Boolean).join(" ")}\`.`);
  }
}

// A reader that leaves early, as `head` does, is no fault.
process.stdout.on("error", (error: NodeJS.ErrnoException) =>
  process.exit(error.code === "EPIPE" ? undefined : EXIT.failed),
);
process.stderr.on("error", () => {});
process.on("uncaughtExceptionMonitor", (error) => {
  if (typeof error?.stack === "string") error.stack = withSourceLines(error.stack);
});
await main(process.argv.slice(2));
await flushOutput();
process.exit();
