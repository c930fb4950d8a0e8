import { patient } from "#shared/base/patience.js";
import { counted } from "#shared/base/text.js";
import type { Config, RepoConfig } from "#shared/config/config.js";
import { type BatchOptions, runBatch } from "#shared/judge/checks/batch.js";
import { configuredChecks } from "#shared/judge/checks/checker.js";
import { totalOf } from "#shared/judge/checks/inventory.js";
import { describeLack } from "#shared/judge/checks/machine-fault.js";
import type { CheckRun } from "#shared/judge/checks/run-check.js";
import { isStatic } from "#shared/judge/criteria.js";
import { runSandboxed } from "#shared/sandbox/run.js";
import { describeRefusals } from "#shared/sandbox/setup-failure.js";
import { closeWorkspace, openWorkspace, type Workspace } from "#shared/sandbox/workspace.js";
import { showProgress } from "../output.js";
import { type Examine, failure, type Outcome, ok, warning } from "./finding.js";

type Source = Pick<BatchOptions, "dataDir" | "cacheDir" | "mirror"> & { commit: string };

const SHOWN_LINES = 12;
const MISSING_PACKAGE =
  /Cannot find (module|package) '[^./]|No module named|cannot load such file|vendor\/autoload\.php.*No such file/;
const LOOKUP_TIMEOUT_MS = patient(60_000);

/** Runs setup and each check as the verifier does. Says whether any test was seen to run. */
export async function examineInSandbox(
  examine: Examine,
  config: Config,
  repo: RepoConfig,
  { commit, ...source }: Source,
) {
  const { signal } = new AbortController();
  const options = { ...source, repo, sandbox: config.sandbox, privatePaths: [config.path], signal };
  const checkout = { commit, setupCommit: commit };
  const opening = openWorkspace({ ...options, ...checkout, isJudged: true });
  await examine(repo.setup ? "setup" : "checkout", async () => {
    const opened = await opening;
    if (!opened.ok) return failure(opened.reason);
    const { refusedHosts = [] } = opened.workspace;
    if (refusedHosts.length > 0) return warning(`\`${repo.setup}\` succeeds. ${describeRefusals(refusedHosts)}`);
    return ok(repo.setup ? `\`${repo.setup}\` works.` : "It needs no setup.");
  });
  const opened = await opening;
  if (!opened.ok) return false;
  for (const { name, command } of config.agents) {
    if (command) await examine(`agent ${name}`, () => lookForProgram(opened.workspace, command[0]));
  }
  await closeWorkspace(opened.workspace);

  const onStart = (_: string, check: string) => showProgress(`Trying ${repo.name}: check ${check}…`);
  const runs = await runBatch({ ...options, onStart }, checkout, configuredChecks(repo));
  for (const run of runs)
    await examine(`check ${run.name}`, async () =>
      lookAtRun(repo, run, await describeLack(source.mirror, commit, run.lack)),
    );
  return runs.some((run) => testsIn(run) > 0);
}

const testsIn = ({ inventory }: CheckRun) => totalOf(inventory, "passed", "failed", "script");
const isLinter = (repo: RepoConfig, run: CheckRun) =>
  isStatic({ name: run.name, isSingleTest: false, base: run }, repo);

function lookAtRun(repo: RepoConfig, run: CheckRun, lack: string | undefined): Outcome {
  const { run: command, fix } = repo.checks[run.name] ?? {};
  // A runner's account of its failures starts with the first one, and any other output ends with its verdict.
  const all = (run.failure ?? run.output).trimEnd().split("\n");
  const lines = totalOf(run.inventory, "failed") > 0 ? all.slice(0, SHOWN_LINES) : all.slice(-SHOWN_LINES);
  const tail = lines.flatMap((line) => (line ? `\n| ${line.slice(0, 200)}` : [])).join("");
  if (run.outcome === "error") return failure(run.reason + tail);
  if (run.outcome === "pass") {
    const passes = `\`${command}\` passes in ${(run.duration_ms / 1000).toFixed(1)} s`;
    if (testsIn(run) > 0) return ok(`${passes}, with ${counted(testsIn(run), "test")}.`);
    if (!/test/i.test(run.name)) return ok(`${passes}.`);
    const remedy = "See that it runs the real tests. If it does, have it print their names, TAP or a JUnit report.";
    return warning(`${passes}, but it reports no tests, so it may be green whatever is broken. ${remedy}`);
  }
  if (lack) return failure(`\`${command}\` fails in the sandbox. ${lack}${tail}`);
  if (!repo.setup && MISSING_PACKAGE.test(run.output))
    return failure(`\`${command}\` lacks a package, and nothing installs any. Set the repo's \`setup\`.${tail}`);
  const failed = totalOf(run.inventory, "failed");
  const red = failed > 0 ? `is red in ${failed} of ${counted(testsIn(run), "test")}` : "is red";
  const doubt = isLinter(repo, run)
    ? "If the repo does not keep to it, remove the check."
    : "If it passes outside the sandbox, look for a variable or an uncommitted file that it needs.";
  return warning(
    `\`${command}\` ${red}, so Nightkeep will try to fix it${fix ? ", first with its `fix`" : ""}. ${doubt}${tail}`,
  );
}

async function lookForProgram(workspace: Workspace, program: string): Promise<Outcome> {
  const argv = ["sh", "-c", 'command -v -- "$1"', "sh", program];
  const { exitCode } = await runSandboxed(workspace, { argv, tier: "read", timeoutMs: LOOKUP_TIMEOUT_MS });
  if (exitCode === 0) return ok(`${program} is there.`);
  return failure(`The sandbox cannot find ${program}. Put it on PATH, or add its folder to \`sandbox.mounts\`.`);
}
