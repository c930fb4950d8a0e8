import { open, realpath } from "node:fs/promises";
import { basename } from "node:path";
import { findOnPath } from "#shared/base/paths.js";
import { Problem } from "#shared/base/problem.js";
import { clip } from "#shared/base/text.js";
import { PRESETS } from "#shared/config/model-schema.js";
import { forbiddenIn } from "#shared/domain/command.js";
import { failureOfMissingKey, withRateAsLasting } from "#shared/model/failure.js";
import { kindOf } from "#shared/model/providers.js";
import { servedContext } from "#shared/model/served-context.js";
import { BRIDGE_URL, bridged, withSocketFolder } from "#shared/sandbox/bridge.js";
import { describeEnd, runSandboxed, type SandboxRequest, type SandboxResult } from "#shared/sandbox/run.js";
import type { Mount } from "#shared/sandbox/workspace-layout.js";
import { openGateway } from "../gateway/gateway.js";
import type { RunHistory } from "../gateway/relay.js";
import { readRepoGuide } from "./files.js";
import { type AgentHost, type AgentJob, type AgentOutcome, saveState } from "./job.js";
import { type AgentProgram, LAUNCHERS, type Launch, launchOf } from "./presets.js";
import { ASK_FOR_REPORT, instructionsFor, taskPrompt } from "./prompt.js";
import { repeatsOf } from "./repeats.js";

const MAX_ANSWER_CHARS = 16_000;

/** Runs a preset or a `command` in the sandbox, with the gateway as its only way out. */
export async function runExternal(
  program: AgentProgram,
  job: AgentJob,
  host: AgentHost,
  signal: AbortSignal,
): Promise<AgentOutcome> {
  const { agent, endpoint, brief, workspace } = job;
  const missingKey = failureOfMissingKey(endpoint);
  if (missingKey) return { ended: "provider", failure: missingKey };
  const forbidden = agent.command && forbiddenIn(agent.command[0], job.forbid);
  if (forbidden) throw new Problem(`The agent "${agent.name}" runs "${forbidden}".`, "Take it off `sandbox.forbid`.");
  const budget = await host.remaining();
  if (budget.tool_calls === 0 && brief.type !== "research") return { ended: "cap", cap: "tool_calls", text: "" };

  const served = await servedContext(endpoint, signal);
  if (served) await host.noteContext(kindOf(endpoint), served);

  const readsGuideItself = agent.preset && LAUNCHERS[agent.preset].readsRepoGuide;
  const repoGuide = readsGuideItself ? undefined : await readRepoGuide(workspace, signal);
  const task = taskPrompt(brief, { budget, repoGuide, isRestart: job.resume !== undefined });
  await host.record({ type: "prompt", text: task });
  const prompt = `${instructionsFor(brief.type)}\n\n${task}`.replaceAll("\0", "");
  const { origin } = BRIDGE_URL;
  const launch = launchOf(program, { origin, model: endpoint.model, prompt, timeoutMs: job.timeoutMs });

  const { history, result } = await runBehindGateway(launch, job, host, signal);
  // Also when the executor stops: the tool calls stay spent, so their changes must not be lost.
  await host.checkpoint(saveState(endpoint.model, []), brief.type !== "research");
  if (result.ended === "aborted" && signal.aborted) return { ended: "aborted" };
  const outcome = outcomeOf(history, result, job);
  // A preset's output only repeats what the gateway has recorded, unless the program itself went wrong.
  if (result.output.trim() && (agent.command || outcome.ended === "error")) {
    await host.record({ type: "output", text: result.output });
  }
  return outcome;
}

async function runBehindGateway(launch: Launch, job: AgentJob, host: AgentHost, signal: AbortSignal) {
  const { endpoint, brief, workspace } = job;
  const [name, ...args] = launch.argv;
  const { program, mounts } = await locate(name, job);
  const models = new Map([endpoint.model, ...job.models].map((model) => [model, model]));
  if (launch.modelAlias) models.set(launch.modelAlias, endpoint.model);

  return withSocketFolder(workspace, async (folder) => {
    const lastWord = brief.type === "research" ? ASK_FOR_REPORT : undefined;
    const repeats = repeatsOf(job, signal);
    const gateway = await openGateway(folder, {
      endpoint,
      models,
      meter: host,
      record: host.record,
      lastWord,
      repeats,
    });
    const command = bridged(folder, {
      argv: [program, ...args],
      tier: brief.type === "research" ? "read" : "execute",
      env: launch.env,
      stdin: launch.stdin,
      mounts,
      services: "wanted",
      timeoutMs: job.timeoutMs,
      signal: AbortSignal.any([signal, gateway.stopAgent]),
    } satisfies SandboxRequest);
    return { result: await runSandboxed(workspace, command), history: await gateway.close() };
  });
}

async function locate(name: string, { agent }: AgentJob) {
  // A `command` is looked up inside the sandbox, as every other command is.
  if (!agent.preset) return { program: name, mounts: [] };
  const cli = await installedCli(name);
  if (cli) return cli;
  const remedy = `Install it with \`npm install --global ${PRESETS[agent.preset].npmPackage}\`.`;
  throw new Problem(`The agent "${agent.name}" needs \`${name}\`, which is not on the executor's PATH.`, remedy);
}

/** Agents exit 0 after an API error and 1 after a finished job, so the process speaks only where the gateway saw nothing. */
function outcomeOf(history: RunHistory, result: SandboxResult, { agent }: AgentJob): AgentOutcome {
  const { fault, text } = history;
  if (fault?.ended === "provider") return { ended: "provider", failure: withRateAsLasting(fault.failure) };
  if (fault) return fault.ended === "error" ? fault : { ...fault, text };
  if (history.wasCutShort) return { ended: "cap", cap: "tool_calls", text };
  if (result.ended === "timeout") return { ended: "timeout" };
  if (result.ended === "exit" && history.hasAnswered) return { ended: "answered", text };
  if (result.ended === "exit" && history.endedHollow) {
    return { ended: "stopped", reason: "The agent ended on a reply that was empty or cut off.", text };
  }
  // A `command` need not ask a model at all, nor wait for its last word.
  if (agent.command && result.exitCode === 0) {
    return { ended: "answered", text: clip(result.output.trim(), MAX_ANSWER_CHARS) || text };
  }
  const lastLine = result.output.trim().split("\n").at(-1)?.slice(0, 300);
  const evidence =
    lastLine && result.ended === "exit" && result.exitCode !== 127 ? ` Its last output: ${lastLine}` : "";
  return {
    ended: "error",
    reason: `The agent "${agent.name}" stopped before its model had finished. ${describeEnd(result)}${evidence}`,
  };
}

const TARGET = "/run/nightkeep-agent";

/**
 * How the sandbox reaches an agent's program, wherever on this process's PATH it is installed. Undefined if it is not
 * installed at all.
 */
async function installedCli(name: string): Promise<{ program: string; mounts: Mount[] } | undefined> {
  const found = findOnPath(name);
  if (!found) return undefined;
  const file = await realpath(found);
  // An npm package finds its platform's binary among its neighbours.
  const [, packages, inPackages] = /^(.*?\/node_modules)\/(.*)$/.exec(file) ?? [];
  if (packages) {
    const target = `${TARGET}/node_modules`;
    return { program: `${target}/${inPackages}`, mounts: [{ source: packages, target }] };
  }
  // A version manager's wrapper works only where it stands, among the toolchains that every sandbox has.
  if (await isScript(file)) return { program: name, mounts: [] };
  const target = `${TARGET}/${basename(name)}`;
  return { program: target, mounts: [{ source: file, target }] };
}

async function isScript(path: string): Promise<boolean> {
  const file = await open(path);
  try {
    return (await file.read(Buffer.alloc(2), 0, 2, 0)).buffer.toString() === "#!";
  } finally {
    await file.close();
  }
}
