import { usesAgent } from "#shared/domain/plan.js";
import type { HolderEvent } from "#shared/domain/task/events.js";
import { attemptSteps } from "#shared/domain/task/steps.js";
import { outputsOf } from "../steps/outputs.js";
import type { Run } from "./run.js";

/** The summary is what the agents said, or without them what the last steps gave. */
export async function stepsEnded(run: Run): Promise<HolderEvent> {
  const { task } = run.held;
  const plan = attemptSteps(task);
  const idsIn = (wanted: string) => task.steps.filter(({ state }) => state === wanted).map(({ id }) => id);
  const doneIds = new Set(idsIn("done"));
  const done = plan.filter(({ id }) => doneIds.has(id));
  const depended = new Set(done.flatMap(({ depends_on }) => depends_on));
  const telling = done.some(usesAgent) ? done.filter(usesAgent) : done.filter(({ id }) => !depended.has(id));
  const failed = idsIn("failed");
  const told = telling.map(({ id }) => id);
  const [outputs, failures] = await Promise.all([outputsOf(run, told), outputsOf(run, failed)]);

  const parts = [...outputs, ...failures].filter(({ text }) => text.trim());
  const summary = parts.map(({ label, text }) => (parts.length > 1 ? `${label}: ` : "") + text.trim()).join("\n\n");
  const evidence = failures.map(({ label, text }) => {
    const reason = task.steps.find(({ id }) => id === label)?.reason ?? "";
    return { label: `failed step ${label}`, text: `${reason}\n${text}`.trim() };
  });
  // A fix command's chatter must not replace the diagnosis, which is all that a person gets if the fix fails.
  return { type: "steps_ended", summary: task.fix?.command ? "" : summary, evidence };
}
