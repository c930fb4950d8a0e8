import type { Command } from "commander";
import { Problem, quoted } from "#shared/base/problem.js";
import { suggest } from "#shared/base/suggest.js";
import type { RepoConfig } from "#shared/config/config.js";
import { named } from "#shared/config/lookup.js";
import { createRedactor } from "#shared/config/redact.js";
import { planSchema } from "#shared/domain/plan.js";
import { type Mirror, setBranch } from "#shared/git/mirror.js";
import { judge } from "#shared/judge/judge.js";
import { untilRemoved } from "#shared/sandbox/workspace.js";
import { addExamples, isJsonOutput, paint, print, say, showProgress, warn } from "../output.js";
import { facts, indented } from "../render/layout.js";
import { untilStopped } from "../until-stopped.js";
import {
  branchOfBase,
  type Candidate,
  findBase,
  findCheckout,
  takeCandidate,
  takeSubmodules,
} from "../verify/commits.js";
import { openLocalChecker, openLocalMirror } from "../verify/local-checker.js";
import { type Report, renderMarkdown, renderText, VERDICTS } from "../verify/report.js";
import { branchInOwnConfig, findRules, type Overrides } from "../verify/settings.js";

interface VerifyFlags extends Overrides {
  base?: string;
  check?: string[];
  approveDependencies?: boolean;
  markdown?: boolean;
}

/** The config is read from the base, and may itself name the branch that the base is on. */
async function baseAndRules(mirror: Mirror, candidate: Candidate, { base: ref, setup, compile, test }: VerifyFlags) {
  const rulesAt = (base: string) => findRules({ mirror, base, candidate: candidate.commit }, { setup, compile, test });
  const usual = await findBase(mirror, candidate, { ref }).catch(async (error) => {
    const branch = ref ? undefined : await branchInOwnConfig(mirror, candidate.commit);
    if (!branch) throw error;
    return findBase(mirror, candidate, { branch });
  });
  const rules = await rulesAt(usual.commit);
  if (ref || !rules.repo.branch) return { base: usual, rules };
  const base = await findBase(mirror, candidate, { branch: rules.repo.branch });
  return { base, rules: base.commit === usual.commit ? rules : await rulesAt(base.commit) };
}

function requiredChecks(repo: RepoConfig, asked: string[] = []): string[] {
  const checks = Object.keys(repo.checks).map((name) => ({ name }));
  if (checks.length === 0)
    throw new Problem("No checks were found for this repo.", 'Name its tests: `nightkeep verify --test "make test"`.');
  return asked.map((name) => {
    const check = named(checks, name);
    if (!check) throw new Problem(`There is no check ${quoted(name)}.`, suggest(name, Object.keys(repo.checks)));
    return check.name;
  });
}

async function verify(ref: string | undefined, flags: VerifyFlags, signal: AbortSignal): Promise<void> {
  if (flags.markdown && isJsonOutput()) throw new Problem("--json and --markdown are both given.", "Choose one.");
  const root = await findCheckout(process.cwd());
  showProgress("Reading the checkout…");
  const local = await openLocalMirror(root);
  const candidate = await takeCandidate(local.mirror, ref, signal);
  const { base, rules } = await baseAndRules(local.mirror, candidate, flags);
  for (const { commit } of [base, candidate]) await takeSubmodules(local.mirror, root, commit);

  await setBranch(local.mirror, await branchOfBase(root, base));

  const { config, repo, notes } = rules;
  const { value: redacted } = createRedactor(config);
  const checks = Object.entries(repo.checks).map(([name, { run }]) => [name, run]);
  const commands: Report["commands"] = redacted({
    ...(repo.setup && { setup: repo.setup }),
    ...Object.fromEntries(checks),
  });
  const tell = flags.markdown ? warn : say;
  for (const note of notes) tell(paint("yellow", note));
  const tests = requiredChecks(repo, flags.check);
  tell(`Judging ${candidate.name} against ${base.name} at ${base.commit.slice(0, 8)}.`);
  tell(
    `${config.path ? `Commands from ${config.path}` : "Commands found on the base, or given"}:\n${indented(facts(commands))}\n`,
  );

  const names = { [candidate.commit]: "the change", [base.commit]: "the base" };
  const nameOf = (commit: string) => names[commit] ?? "the change with the base's tests";
  const { outcome, reason, gates, causes, warnings, flaky, still_red } = await judge({
    checker: await openLocalChecker(local, rules, nameOf, signal),
    base: base.commit,
    candidate: candidate.commit,
    plan: planSchema.parse({ success: { tests } }),
    purpose: "unknown",
    dependenciesApproved: flags.approveDependencies === true,
  });
  if (outcome === "error") throw new Problem(`The change cannot be judged. ${reason}`);

  const verdict = VERDICTS[outcome];
  const found = {
    reason,
    gates,
    approvals: causes,
    warnings,
    flaky,
    still_red,
    base,
    candidate: { name: candidate.name, commit: candidate.commit },
    commands,
    notes,
  };
  const report: Report = { v: 1, verdict: verdict.verdict, ...redacted(found) };
  print(report, () => (flags.markdown ? renderMarkdown : renderText)(report, verdict));
  process.exitCode = verdict.exitCode;
}

export function define(command: Command): void {
  command
    .description(
      "Put any change through the gates, in the sandbox. It needs no service, model or key, and changes nothing here.",
    )
    .argument("[ref]", "a branch or a commit (default: the working tree, untracked files included)")
    .option("--base <ref>", "judge it against its merge base with this (default: the default branch)")
    .option("--setup <command>", 'how to install dependencies; "" for no setup')
    .option("--compile <command>", 'how to build; "" for no build')
    .option("--test <command>", "how to run the tests")
    .option("--check <name>", "a check that must be green; may be repeated", (name, names: string[] = []) => [
      ...names,
      name,
    ])
    .option("--approve-dependencies", "let setup install what the change's manifests ask for, with the network")
    .option("--markdown", "print a report for a pull request or a CI summary")
    .action(async (ref: string | undefined, flags: VerifyFlags) => {
      await untilStopped("It was interrupted, so nothing is verified.", (signal) =>
        verify(ref, flags, signal).finally(untilRemoved),
      );
    });
  addExamples(command, {
    "nightkeep verify": "exit 0: verified; 1: a gate failed; 3: a person must look; 2: it cannot be judged",
    "nightkeep verify fix-parser --base origin/main --check test": "judge a branch, whose tests must pass",
    'nightkeep verify --markdown >> "$GITHUB_STEP_SUMMARY"': "in CI",
  });
}
