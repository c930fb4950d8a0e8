import { stripVTControlCharacters } from "node:util";
import { patient } from "#shared/base/patience.js";
import type { Config, RepoConfig } from "#shared/config/config.js";
import { missingCommand } from "#shared/ecosystems/ecosystems.js";
import { readInventory, totalOf } from "#shared/judge/checks/inventory.js";
import { findLack } from "#shared/judge/checks/lacks.js";
import { describeLack } from "#shared/judge/checks/machine-fault.js";
import { describeEnd, runSandboxed } from "#shared/sandbox/run.js";
import {
  closeWorkspace,
  copyWorkspace,
  openWorkspace,
  type Workspace,
  type WorkspaceRequest,
} from "#shared/sandbox/workspace.js";
import { type Examine, failure, type Outcome, ok, warning } from "./finding.js";

type Source = Pick<WorkspaceRequest, "dataDir" | "cacheDir" | "mirror" | "commit">;

const SHOWN_LINES = 12;
const LOOKUP_TIMEOUT_MS = patient(60_000);

/** Runs setup and each check as the verifier does: `compile` once, then every other check in its own copy. */
export async function examineInSandbox(examine: Examine, config: Config, repo: RepoConfig, source: Source) {
  const request = { ...source, repo, sandbox: config.sandbox, setupCommit: source.commit, privatePaths: [config.path] };
  const opening = openWorkspace({ ...request, isJudged: true });
  await examine(repo.setup ? "setup" : "checkout", async () => {
    const result = await opening;
    return result.ok ? ok(repo.setup ? `\`${repo.setup}\` works.` : "It needs no setup.") : failure(result.reason);
  });
  const opened = await opening;
  if (!opened.ok) return;
  const { workspace } = opened;
  try {
    for (const { name, command } of config.agents) {
      if (command) await examine(`agent ${name}`, () => lookForProgram(workspace, command[0]));
    }
    if (Object.keys(repo.checks).length === 0) {
      await examine("checks", () => warning("It has none, so every change waits for approval. Set `test`."));
    }
    for (const [name, { run }] of Object.entries(repo.checks)) {
      await examine(`check ${name}`, async () => {
        if (name === "compile") return lookAtCheck(workspace, run, repo.timeoutMs);
        const copy = await copyWorkspace(workspace);
        return lookAtCheck(copy, run, repo.timeoutMs).finally(() => closeWorkspace(copy));
      });
    }
  } finally {
    await closeWorkspace(workspace);
  }
}

async function lookAtCheck(workspace: Workspace, run: string, timeoutMs: number): Promise<Outcome> {
  const result = await runSandboxed(workspace, { argv: ["sh", "-c", run], tier: "execute", timeoutMs });
  if (result.exitCode === 0) return ok(`\`${run}\` passes in ${(result.durationMs / 1000).toFixed(1)} s.`);
  const lines = result.output.trimEnd().split("\n").slice(-SHOWN_LINES);
  const tail = lines.map((line) => `\n| ${line.slice(0, 200)}`).join("");
  if (result.ended !== "exit") return failure(`\`${run}\` did not finish. ${describeEnd(result)}${tail}`);
  const ending = result.output.slice(-100_000);
  const missing = missingCommand(result.exitCode, ending)?.trim().slice(0, 300);
  if (missing) {
    const remedy = "Correct the command, install it in `setup` or on PATH, or add its folder to `sandbox.mounts`.";
    return failure(`\`${run}\` cannot start in the sandbox (${missing}). ${remedy}`);
  }
  const failedTests = totalOf(readInventory(ending), "failed");
  const lack = await describeLack(workspace, workspace.commit, findLack(stripVTControlCharacters(ending), failedTests));
  if (lack) return failure(`\`${run}\` fails in the sandbox. ${lack}${tail}`);
  const doubt = "If it passes outside the sandbox, look for a variable or an uncommitted file that it needs.";
  return warning(`\`${run}\` is red (exit ${result.exitCode}), so Nightkeep will try to fix it. ${doubt}${tail}`);
}

async function lookForProgram(workspace: Workspace, program: string): Promise<Outcome> {
  const argv = ["sh", "-c", 'command -v -- "$1"', "sh", program];
  const { exitCode } = await runSandboxed(workspace, { argv, tier: "read", timeoutMs: LOOKUP_TIMEOUT_MS });
  if (exitCode === 0) return ok(`${program} is there.`);
  return failure(`The sandbox cannot find ${program}. Put it on PATH, or add its folder to \`sandbox.mounts\`.`);
}
