import type { LabelledText } from "#shared/domain/task/task.js";
import type { Run } from "./run.js";

/** Adds to a fix's evidence the source that its failure leads to, as the files are now. */
export async function withFailingSource({ held, worktree }: Run, data: LabelledText[]): Promise<LabelledText[]> {
  const labelled = (start: string) => data.find(({ label }) => label.startsWith(start));
  const redCheck = labelled("output of the red check");
  // After a partial fix, the gate has seen what still fails, and the red check is out of date.
  const remaining = labelled("the change so far") && labelled("failed gate checks");
  const failure = remaining ?? redCheck;
  if (!failure) return data;
  const { sourceLines } = await import("./agent/source-lines.js");
  const workspace = await worktree.open();
  const commit = held.task.work?.commit ?? workspace.commit;
  const text = await sourceLines(workspace, commit, failure.text, labelled("the breaking commit")?.text);
  const outdated = remaining ? [redCheck, labelled("command for one failing test")] : [];
  return [...data.filter((each) => !outdated.includes(each)), { label: "source, as it is now", text }];
}
