import { type Fault, isProblem, orProblem, Problem, problemFrom, quoted } from "#shared/base/problem.js";
import { suggest } from "#shared/base/suggest.js";
import { foldName } from "#shared/base/text.js";
import { forbiddenIn, toArgv } from "#shared/domain/command.js";
import type { Action, Plan } from "#shared/domain/plan.js";
import { parseScope } from "#shared/domain/scope-entry.js";
import type { Config, RepoConfig, SandboxConfig } from "./config.js";
import { command as commandField } from "./fields.js";
import { agentFor, named, namesOf } from "./lookup.js";

/** Throws a Problem that lists whatever the plan asks for and this config cannot give. `name` is what it calls the plan. */
export function checkPlan(plan: Plan, config: Config, repo: RepoConfig, name = "plan"): void {
  const { agent, success, steps = [] } = plan;
  const faults = [
    ...faultAt(["agent", "name"], () => agent?.name && agentFor(config, { agent: agent.name })),
    ...(agent?.scope ?? []).flatMap((entry) => faultAt(["agent", "scope"], () => parseScope(entry))),
    ...(success?.tests ?? []).flatMap((test) => faultAt(["success", "tests"], () => checkTest(test, repo))),
    ...steps.flatMap((step, index) =>
      faultAt(["steps", index, "action"], () => checkAction(step.action, plan, config)),
    ),
  ];
  for (const [key, setting, isSet] of [
    ["compile", "compile", repo.checks.compile !== undefined],
    ["visual_capture", "capture", repo.capture !== undefined],
  ] as const) {
    const message = `repo "${repo.name}" has no ${setting} command. Set ${setting} in the config, or remove this key.`;
    if (success?.[key] && !isSet) faults.push({ path: ["success", key], message });
  }
  if (faults.length > 0) throw problemFrom(name, faults);
}

function faultAt(path: PropertyKey[], check: () => unknown): Fault[] {
  const result = orProblem(check);
  return isProblem(result) ? [{ path, message: result.message }] : [];
}

function checkTest(test: string, repo: RepoConfig): void {
  if (Object.hasOwn(repo.checks, test)) return;
  // Quoting keeps a name from the shell, but the runner would still take it for an option.
  if (test.startsWith("-")) throw new Problem(`${quoted(test)} would be taken for an option.`, "Name a test.");
  const checks = Object.keys(repo.checks);
  const alike = checks.find((check) => foldName(check) === foldName(test));
  if (alike) throw new Problem(`${quoted(test)} could be a check or one test.`, `Did you mean the check "${alike}"?`);
  if (repo.testOne !== undefined) return;
  throw new Problem(
    `${quoted(test)} is not a check of repo "${repo.name}", which has no test_one to run a test by its name.`,
    checks.length > 0 ? suggest(test, checks) : "Set test or test_one in the config.",
  );
}

/** Throws a Problem for an action that this config does not allow. */
export function checkAction(action: Action, plan: Plan, config: Config): void {
  if (action.type === "implement") {
    if (plan.agent?.type === "research") {
      throw new Problem("A research plan is read-only, so it cannot implement.", 'Set agent.type = "implementation".');
    }
    agentFor(config, { agent: action.agent });
  } else if (action.type === "notify" && !named(config.channels, action.channel)) {
    const channels = namesOf(config.channels);
    const fix = channels.length > 0 ? suggest(action.channel, channels) : "Add it under [[channels]] in the config.";
    throw new Problem(`Unknown channel ${quoted(action.channel)}.`, fix);
  } else if ("command" in action) {
    checkCommand(action, config.sandbox);
  }
}

function checkCommand({ type, command }: { type: string; command: string }, { allow, forbid }: SandboxConfig): void {
  const fault = command.trim() && commandField.safeParse(command).error?.issues[0]?.message;
  if (fault) throw new Problem(`The command ${fault}`);
  const forbidden = forbiddenIn(command, forbid);
  if (forbidden)
    throw new Problem(`${quoted(forbidden)} is on sandbox.forbid.`, "Do without it, or take it off that list.");
  if (type === "shell") return;
  const [program] = toArgv(command);
  if (!allow.includes(program)) {
    throw new Problem(`${quoted(program)} is not on sandbox.allow.`, 'Add it in the config, or use type = "shell".');
  }
}
