import { clip, counted } from "#shared/base/text.js";
import { approvedCauses, branchOf, causeOfEnd, type Task } from "#shared/domain/task/task.js";
import type { Gate } from "#shared/domain/verdict.js";
import type { Forge, PullRequest } from "#shared/forge/forge.js";
import { fenced, indented, inertLine } from "#shared/forge/inert-text.js";

const MAX_SUBJECT_CHARS = 72;
const MAX_SECTION_CHARS = 4400;
const MAX_EVIDENCE_CHARS = 1000;

export function offerTitle({ goal, id, judgement }: Task): string {
  const [firstLine = ""] = goal.trim().split("\n");
  const isRevert = judgement?.warnings.some(({ label }) => label === "revert") && !/\brevert/i.test(firstLine);
  return inertLine(isRevert ? `Revert: ${firstLine}` : firstLine, MAX_SUBJECT_CHARS) || `Task ${id}`;
}

export function commitMessage(task: Task): string {
  const sections = sectionsOf(task).map(([heading, text]) => `${heading}:\n${indented(text)}`);
  return [offerTitle(task), ...sections, `Nightkeep-Task: ${task.id}`].join("\n\n");
}

export function pullRequestBody(task: Task): string {
  const sections = sectionsOf(task).map(([heading, text]) => `### ${heading}\n\n${fenced(text)}`);
  const footer = `Nightkeep task \`${task.id}\`. Merging accepts it. Closing declines it for good.`;
  return [...sections, footer].join("\n\n");
}

/** The headings are Nightkeep's own words. Anyone may have had a hand in the texts. */
function sectionsOf(task: Task): [heading: string, text: string][] {
  const { goal, judgement, summary, base } = task;
  const sections: [string, string][] = [
    ["Warnings", (judgement?.warnings ?? []).map(({ detail }) => detail).join("\n")],
    ["Goal", goal],
    ["Trigger", triggerOf(task)],
    ["Verified on", base ? `${base.branch} at ${base.commit.slice(0, 12)}` : ""],
    ["Gates", (judgement?.gates ?? []).map(describeGate).join("\n")],
    ["Red before, and still red", judgement?.still_red.join(", ") ?? ""],
    [
      "Approved by a person",
      approvedCauses(task)
        .map(({ detail }) => detail)
        .join("\n"),
    ],
    ["Cost", costOf(task)],
    ["Summary (not verified)", summary ?? ""],
  ];
  return sections.filter(([, text]) => text.trim()).map(([heading, text]) => [heading, clip(text, MAX_SECTION_CHARS)]);
}

function describeGate({ name, outcome, evidence }: Gate): string {
  return `${name}: ${outcome}. ${clip(evidence.trim(), MAX_EVIDENCE_CHARS).replaceAll("\n", "\n  ")}`;
}

function triggerOf({ fix, source, origin, base }: Task): string {
  if (fix) return `The check ${fix.check} is red on ${base?.branch}, since ${fix.first_red.slice(0, 12)}.`;
  const cause = {
    person: "A person asked for it",
    rule: "A rule started it",
    observer: "The Observer proposed it",
    skill: `The skill ${origin.skill} ran`,
    project: "A review of the project",
    recurring: "A recurring goal was overdue",
    backlog: `The backlog item ${origin.backlog_id}`,
  }[source];
  const signal = origin.signal_kind ? `, after a ${origin.signal_kind} signal` : "";
  return `${cause}${signal}${origin.spare_window ? ", on spare quota" : ""}.`;
}

function costOf({ usage, attempts }: Task): string {
  const parts = [
    counted(attempts, "attempt"),
    counted(usage.tool_calls, "tool call"),
    counted(usage.input_tokens, "input token"),
    counted(usage.output_tokens, "output token"),
  ];
  return [...parts, ...(usage.usd > 0 ? [`$${usage.usd.toFixed(4)}`] : [])].join(", ");
}

/** The one pull request of a pushed offer, opened unless it is there. The task's texts must be redacted. */
export async function ensurePullRequest(forge: Forge, task: Task): Promise<PullRequest> {
  if (!task.base || !task.offer) throw new Error(`Task ${task.id} has no offer`);
  const branch = branchOf(task);
  const base = task.base.branch;
  // One that was closed on another commit belongs to an earlier try of the task.
  const isOurs = ({ state, commit }: PullRequest) => state === "open" || commit === task.offer?.commit;
  const found = (await forge.pullsOf(branch, base)).find(isOurs);
  return found ?? forge.openPull({ branch, base, title: offerTitle(task), body: pullRequestBody(task) });
}

/** Gives the one that it closed. It goes by the branch, since a holder may have died before it recorded the url. */
export async function closePullRequest(forge: Forge, task: Task): Promise<PullRequest | undefined> {
  const pulls = task.base ? await forge.pullsOf(branchOf(task), task.base.branch) : [];
  const pull = pulls.find(({ state }) => state === "open");
  if (pull) await forge.closePull(pull, `Nightkeep has withdrawn this offer.\n\n${fenced(causeOfEnd(task))}`);
  return pull;
}
