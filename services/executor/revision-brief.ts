// What an agent is told of the offer that it revises, and of the comments on its issue.

import { taskPatch } from "#shared/app/tasks.js";
import type { Bus } from "#shared/bus/connect.js";
import { currentRevision, type LabelledText, type Revision, type Task } from "#shared/domain/task/task.js";
import { issueOf } from "#shared/store/backlog.js";

const REQUESTS: Record<Revision["cause"], (revision: Revision, conflicts: string[]) => string> = {
  review: ({ request }) =>
    `Its reviewers have written what follows. Do what they ask. If nothing should change, change nothing and say why: your answer is the reply to them.\n\n${request}`,
  owner: ({ request }) => `The repository's owner asks: ${request}`,
  ci: () =>
    "CI is red on it, and not without it. Mend the cause, which the job's log shows. If the change is not the cause, change nothing and say why.",
  conflict: (_revision, conflicts) =>
    conflicts.length > 0
      ? ""
      : "The branch that it is for has moved on, and the change no longer holds there. Bring it up to date.",
};

const RESOLVE =
  "The files that are listed as conflicting have git's conflict markers, unless one side deleted them. The first side is the branch as it is now, and the second is the change. Resolve them so that what both meant is kept.";

export async function revisionBrief(bus: Bus, task: Task): Promise<{ instructions: string[]; data: LabelledText[] }> {
  const comments = (await issueOf(bus, task))?.comments;
  const onIssue = comments ? [{ label: "comments of maintainers on the issue", text: comments }] : [];
  const { revising, revisions = [] } = task;
  const revision = currentRevision(task);
  if (!revising || !revision) return { instructions: [], data: onIssue };
  const { conflicts, evidence, standing } = revising;
  const earlier = revisions.slice(0, -1).filter(({ request }) => request);
  return {
    instructions: [REQUESTS[revision.cause](revision, conflicts), conflicts.length > 0 ? RESOLVE : ""],
    data: [
      ...evidence,
      { label: "conflicting files", text: conflicts.join("\n") },
      { label: "the change on offer", text: await taskPatch(bus, { ...task, offer: standing.offer }) },
      { label: "what the change is for", text: `${task.goal}\n\n${standing.summary ?? ""}` },
      ...earlier.map(({ request, outcome }) => ({
        label: "an earlier request, and its outcome",
        text: `${request}\n\n${outcome}`,
      })),
      ...onIssue,
    ],
  };
}
