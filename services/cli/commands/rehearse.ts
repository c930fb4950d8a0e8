import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { expandHome } from "#shared/base/paths.js";
import { Problem } from "#shared/base/problem.js";
import { parseCount, parseDurationMs } from "#shared/base/quantity.js";
import { dataRoot, ensureFolder } from "#shared/runtime/data-folder.js";
import { removeOrphans, removeTree } from "#shared/sandbox/host-files.js";
import { untilRemoved } from "#shared/sandbox/workspace.js";
import { makeOwnedFolder } from "#shared/sandbox/workspace-folders.js";
import { addExamples, EXIT, print, say } from "../output.js";
import { rehearse } from "../rehearse/rehearsal.js";
import { renderReport } from "../rehearse/report.js";
import { findSubject } from "../rehearse/subject.js";
import { untilStopped } from "../until-stopped.js";
import type { Overrides } from "../verify/settings.js";

interface RehearseFlags extends Overrides {
  commits?: number;
  upstream?: boolean;
  whole?: boolean;
  rerunTime?: number;
  keep?: string;
}

const USUAL_COMMITS = 10;

function parseCommits(text: string): number {
  const count = parseCount(text);
  if (!count) throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return count;
}

function parseTime(text: string): number {
  const ms = parseDurationMs(text);
  if (!ms || ms < 1000) throw new InvalidArgumentError('Give a second or more, such as "10s".');
  return ms;
}

async function makeFolder(keep: string | undefined): Promise<string> {
  if (keep === undefined) {
    const parent = join(dataRoot(), "rehearsals");
    await removeOrphans(parent);
    return makeOwnedFolder(parent);
  }
  const folder = resolve(expandHome(keep));
  if (existsSync(folder) && readdirSync(ensureFolder(folder)).length > 0)
    throw new Problem(`${folder} is not empty.`, "Name a new folder.");
  return ensureFolder(folder);
}

async function run(where: string | undefined, flags: RehearseFlags, signal: AbortSignal): Promise<void> {
  const { commits = USUAL_COMMITS, upstream, whole, rerunTime, keep, setup, compile, test } = flags;
  if (whole && !upstream) throw new Problem("--whole applies real commits.", "Give --upstream with it.");
  const subject = await findSubject(where);
  const folder = await makeFolder(keep);
  try {
    const mode = whole ? "whole" : upstream ? "upstream" : "agent";
    const report = await rehearse({
      subject,
      folder,
      mode,
      commits,
      overrides: { setup, compile, test },
      rerunMs: rerunTime,
      signal,
    });
    print(report, renderReport);
    if (keep)
      say(`\nTo look at a task: NIGHTKEEP_DATA=${folder}/data nightkeep --config ${folder}/nightkeep.toml tasks`);
    if (report.commits.some(({ outcome }) => outcome === "not_tried")) process.exitCode = EXIT.failed;
  } finally {
    await untilRemoved();
    if (keep === undefined) await removeTree(folder);
  }
}

export function define(command: Command): void {
  command
    .description("Replay a repo's past bugs as fix tasks, in a scratch installation that pushes nothing.")
    .argument("[path]", "a checkout, a url, or the name of a repo in the config (default: this checkout)")
    .option("--commits <count>", `how many past fixes to replay (default: ${USUAL_COMMITS})`, parseCommits)
    .option("--upstream", "apply each real fix in place of an agent, which costs nothing")
    .option("--whole", "with --upstream: apply each commit with its tests, as a task that is no fix")
    .option("--setup <command>", 'how to install dependencies; "" for no setup')
    .option("--compile <command>", 'how to build; "" for no build')
    .option("--test <command>", "how to run the tests")
    .option(
      "--rerun-time <duration>",
      "the time for telling whether a test is flaky (default: the repo's, or 30s)",
      parseTime,
    )
    .option("--keep <folder>", "keep the scratch installation there, with its tasks and transcripts")
    .action(async (where: string | undefined, flags: RehearseFlags) => {
      await untilStopped("It was interrupted before any commit was replayed.", (signal) => run(where, flags, signal));
    });
  addExamples(command, {
    "nightkeep rehearse --commits 5": "see how many of this repo's last five bugs your agent mends, and at what cost",
    "nightkeep rehearse --upstream": "see whether the gates pass the real fixes; this needs no key",
  });
}
