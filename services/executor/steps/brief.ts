import type { RepoConfig } from "#shared/config/config.js";
import { testOneCommand } from "#shared/domain/command.js";
import type { Plan, PlanStep } from "#shared/domain/plan.js";
import { recall } from "#shared/store/memory.js";
import type { Brief } from "../agent/job.js";
import type { Run } from "../run/run.js";
import { outputsOf } from "./outputs.js";

export interface Assignment {
  goal: string;
  isReadOnly: boolean;
}

export async function briefFor(run: Run, step: PlanStep, { goal, isReadOnly }: Assignment): Promise<Brief> {
  const { held, repo, redact } = run;
  const { task } = held;
  const outputs = await outputsOf(run, step.depends_on);
  const instructions = [
    goal,
    // Any other goal may quote a signal or an issue, whose words must not pass for instructions.
    task.source === "person" && goal !== task.goal && `This is one step of a plan, whose goal is: ${task.goal}`,
    task.note && `The repository's owner adds: ${task.note}`,
    task.feedback.length > 0 && task.work && "What the last try changed is still in the files.",
  ];
  const data = [
    ...task.feedback,
    ...outputs.map(({ label, text }) => ({ label: `output of step ${label}`, text })),
    ...task.context,
    { label: "notes of earlier work on this repository", text: await recall(run.context.bus, repo.name) },
  ];
  return {
    type: isReadOnly ? "research" : "implementation",
    goal: redact.secrets(instructions.filter(Boolean).join("\n\n")),
    scope: task.plan.agent?.scope ?? [],
    checks: checksOf(repo, task.plan).map(({ name, run }) => ({ name, run: redact.secrets(run) })),
    data: redact.value(data.filter(({ text }) => text.trim())),
  };
}

/** Every check, since none may turn red, and the single tests that the plan names. */
function checksOf({ checks, testOne }: RepoConfig, { success }: Plan): Brief["checks"] {
  const singles = (success?.tests ?? []).filter((name) => !Object.hasOwn(checks, name));
  return [
    ...singles.flatMap((name) => (testOne ? [{ name, run: testOneCommand(testOne, name) }] : [])),
    ...Object.entries(checks).map(([name, { run }]) => ({ name, run })),
  ];
}
