import { clip } from "#shared/base/text.js";
import type { LabelledText, StepOutput } from "#shared/domain/task/task.js";
import { loadOutput, saveOutput } from "#shared/store/artifacts.js";
import type { Run } from "../run/run.js";

export const MAX_OUTPUT_CHARS = 256_000;

export function keepOutput({ context, held, redact }: Run, text: string): Promise<StepOutput> {
  return saveOutput(context.bus, held.task.id, clip(redact.text(text), MAX_OUTPUT_CHARS));
}

/** What these steps gave, labelled with their ids. */
export function outputsOf({ context, held }: Run, ids: string[]): Promise<LabelledText[]> {
  const outputOf = (id: string) => held.task.steps.find((step) => step.id === id)?.output;
  return Promise.all(
    [...new Set(ids)].map(async (id) => ({ label: id, text: await loadOutput(context.bus, outputOf(id)) })),
  );
}
