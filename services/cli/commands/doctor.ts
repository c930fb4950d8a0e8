import type { Command } from "commander";
import stringWidth from "string-width";
import { commandTo } from "#shared/base/advice.js";
import type { Config } from "#shared/config/config.js";
import { loadConfig } from "#shared/config/load.js";
import { namesOf } from "#shared/config/lookup.js";
import { createRedactor } from "#shared/config/redact.js";
import { claimServiceFolder, dataRoot } from "#shared/runtime/data-folder.js";
import { probeSandbox } from "#shared/sandbox/probe.js";
import { sweepWorkspaces, untilRemoved } from "#shared/sandbox/workspace.js";
import { type Examine, examiner, type Finding, failure, ok, warning } from "../doctor/finding.js";
import {
  lookAtAgent,
  lookAtChannel,
  lookAtDisk,
  lookAtOverlays,
  lookAtPassedVariables,
  lookAtSkills,
} from "../doctor/machine.js";
import { lookAtProvider, lookAtSearch } from "../doctor/remote-services.js";
import { examineRepo } from "../doctor/repo.js";
import { addExamples, EXIT, paint, print, say, showProgress } from "../output.js";
import { padded } from "../table.js";
import { withBus } from "../with-bus.js";

/** The quick looks come first, and the repos' own commands last. Gives the repos in which no test was seen to run. */
async function examineAll(examine: Examine, config: Config): Promise<string[]> {
  const { repos, sandbox, search } = config;
  await examine("config", () =>
    repos.length > 0
      ? ok(`${config.path} is valid.`)
      : failure(`${config.path} has no repos. Add one under [[repos]].`),
  );
  const hasDisk = await examine("disk", lookAtDisk);
  await examine("NATS", () =>
    withBus(async () => ok(process.env.NATS_URL ? "NATS_URL answers." : "Nightkeep's own server runs.")),
  );
  for (const each of config.channels) await examine(`channel ${each.name}`, () => lookAtChannel(each));
  for (const each of config.skills) await examine("skills", () => lookAtSkills(config, each));
  // Set in a container that is denied the sandbox and the other services' secrets.
  const tools = process.env.NIGHTKEEP_TOOLS_COMMAND;
  if (tools) {
    await examine("the rest", () => warning(`To try the sandbox, providers and repos too, run: ${tools} doctor`));
    return namesOf(repos);
  }
  const canRun = await examine("sandbox", () => probeSandbox().then(() => ok("bubblewrap runs commands.")));
  for (const each of config.providers) await examine(`provider ${each.name}`, () => lookAtProvider(config, each));
  for (const each of config.agents) await examine(`agent ${each.name}`, () => lookAtAgent(config, each));
  if (sandbox.passEnv.length > 0) await examine("sandbox.pass_env", () => lookAtPassedVariables(sandbox.passEnv));
  const { url } = search;
  if (url) await examine("search", () => lookAtSearch(url));
  if (!hasDisk) return namesOf(repos);
  const dataDir = await claimServiceFolder(dataRoot(), "doctor");
  await sweepWorkspaces(dataDir);
  if (canRun) await examine("worktrees", () => lookAtOverlays(sandbox, dataDir));
  const untested: string[] = [];
  for (const repo of repos) if (!(await examineRepo(examine, config, repo, dataDir, canRun))) untested.push(repo.name);
  await untilRemoved();
  return untested;
}

const COLOURS = { ok: "green", warn: "yellow", fail: "red" } as const;

const WIDEST_SUBJECT = 44;

/** Findings are printed as they come, so the column is sized from the names that they will hold. */
function subjectWidth({ repos, providers, agents, channels }: Config): number {
  const ofAgents = agents.map(({ name }) => `agent ${name}`);
  const subjects = [
    "sandbox.pass_env",
    ...ofAgents,
    ...providers.map(({ name }) => `provider ${name}`),
    ...channels.map(({ name }) => `channel ${name}`),
    ...repos.flatMap(({ name, checks }) =>
      [...ofAgents, ...Object.keys(checks).map((check) => `check ${check}`)].map((subject) => `${name}: ${subject}`),
    ),
  ];
  return Math.min(
    WIDEST_SUBJECT,
    subjects.reduce((width, subject) => Math.max(width, stringWidth(subject)), 0),
  );
}

function renderFinding({ status, subject, message }: Finding, width: number): string {
  const text = message.replaceAll("\n", "\n      ");
  return `${paint(COLOURS[status], status.padEnd(4))}  ${paint("bold", padded(subject, width))}  ${text}`;
}

async function doctor(): Promise<void> {
  const config = loadConfig();
  const redactor = createRedactor(config);
  const width = subjectWidth(config);
  const findings: Finding[] = [];
  const examine = examiner(
    (subject) => showProgress(`Trying ${subject}…`),
    (found) => {
      const finding = redactor.value(found);
      findings.push(finding);
      say(renderFinding(finding, width));
    },
  );
  const untested = await examineAll(examine, config);
  const failed = findings.filter((finding) => finding.status === "fail").map((finding) => finding.subject);
  print({ v: 1, ok: failed.length === 0, untested, findings }, () => {
    if (failed.length > 0) return `\nMend these, then run it again: ${failed.join(", ")}.`;
    if (untested.length > 0)
      return `\nNothing failed, but no test was seen to run in ${untested.join(", ")}. Look into that before you start ${commandTo("up")}.`;
    return `\nReady. Start with ${commandTo("up")}.`;
  });
  if (failed.length > 0) process.exitCode = EXIT.failed;
}

export function define(command: Command): void {
  command
    .description(
      "Tries what unattended work needs, and says how to mend each fault. It spends no tokens and pushes nothing.",
    )
    .action(doctor);
  addExamples(command, {
    "nightkeep doctor": "exits 1 if something would fail",
    "nightkeep doctor --json | jq '.findings[] | select(.status != \"ok\")'": "only what needs attention",
  });
}
