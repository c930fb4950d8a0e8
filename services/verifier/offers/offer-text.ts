// The headings and the plain sentences are Nightkeep's own. Anyone may have had a hand in what is fenced or indented.

import { clip, counted } from "#shared/base/text.js";
import { causeOf, MAX_GOAL_CHARS } from "#shared/domain/task/account.js";
import { approvedCauses, currentRevision, type Reply, type Task } from "#shared/domain/task/task.js";
import type { Gate } from "#shared/domain/verdict.js";
import { fenced, indented, wrapped } from "#shared/forge/inert-text.js";
import { filledIn } from "./template.js";
import { agentsAccount } from "./title.js";

const MAX_SECTION_CHARS = 3500;
const MAX_EVIDENCE_CHARS = 800;
const MAX_SUMMARY_CHARS = 1500;

export const trailerOf = ({ id }: Pick<Task, "id">) => `Nightkeep-Task: ${id}`;

const warningsOf = ({ judgement }: Task) => (judgement?.warnings ?? []).map(({ detail }) => detail).join("\n");
const placeOf = ({ base }: Task) => (base ? `${base.branch} at ${base.commit.slice(0, 12)}` : "");

/** What was done, and by whose account. */
function accountOf(task: Task): [heading: string, text: string] {
  if (task.fix?.command) return ["Fix", `Ran the check's own command: ${task.fix.command}`];
  const summary = agentsAccount(task);
  return summary
    ? ["Fix, in the agent's words (not verified)", summary]
    : ["Output (not verified)", task.fix ? "" : (task.summary ?? "")];
}

function describeGate({ name, outcome, evidence }: Gate): string {
  return `${name}: ${outcome}. ${clip(evidence.trim(), MAX_EVIDENCE_CHARS).replaceAll("\n", "\n  ")}`;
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

type Section = [heading: string, text: string];

const filled = (sections: Section[]) =>
  sections.flatMap(([heading, text]): Section[] => (text.trim() ? [[heading, clip(text, MAX_SECTION_CHARS)]] : []));

const caveatsOf = (task: Task): Section[] => [
  ["Red before, and still red", task.judgement?.still_red.join(", ") ?? ""],
  [
    "Approved by a person",
    approvedCauses(task)
      .map(({ detail }) => detail)
      .join("\n"),
  ],
];

const REVISION_CAUSES = {
  review: "A review asked for it.",
  owner: "The owner asked for it.",
  ci: "CI was red on the offer.",
  conflict: "The offer no longer applied.",
};

/** An added commit has its own cause. Lines are short, for linters of commit messages. */
export function commitMessage(task: Task, title: string): string {
  const revision = currentRevision(task);
  const [heading, account] = accountOf(task);
  const gates = (task.judgement?.gates ?? []).map(({ name, outcome }) => `${name}: ${outcome}`).join(", ");
  const sections = filled([
    ["Warnings", warningsOf(task)],
    ["Cause", revision ? REVISION_CAUSES[revision.cause] : causeOf(task)],
    [heading, clip(account, MAX_SUMMARY_CHARS)],
    ...caveatsOf(task),
    ["Verified", [placeOf(task) && `On ${placeOf(task)}.`, gates, `Cost: ${costOf(task)}`].filter(Boolean).join("\n")],
  ]);
  return [title, ...sections.map(([name, text]) => `${name}:\n${indented(wrapped(text))}`), trailerOf(task)].join(
    "\n\n",
  );
}

const shown = (sections: Section[]) =>
  filled(sections).map(([heading, text]) => `**${heading}**\n\n${fenced(wrapped(text, 100))}`);

/** The only references that take effect. Their numbers come from the forge. */
function referenceOf({ origin, bump }: Task): string {
  if (origin.thread === undefined) return "";
  return bump ? `This holds the bump of #${origin.thread}, and the code that it needs.` : `Closes #${origin.thread}`;
}

export function pullRequestBody(task: Task, template?: string): string {
  const [heading, account] = accountOf(task);
  const [first = "", ...rest] =
    account.match(new RegExp(`[^]{1,${MAX_SUMMARY_CHARS}}(?:\\n|$)|[^]{1,${MAX_SUMMARY_CHARS}}`, "gu")) ?? [];
  const evidence = shown([
    ["Goal", task.goal.length > MAX_GOAL_CHARS ? task.goal : ""],
    [`${heading}, continued`, rest.join("")],
    ["Verified on", placeOf(task)],
    ["Gates", (task.judgement?.gates ?? []).map(describeGate).join("\n")],
    ["Cost", costOf(task)],
  ]);
  const answers = {
    description: shown([["Cause", causeOf(task)], [heading, first], ...caveatsOf(task)]).join("\n\n"),
    issue: referenceOf(task),
    testing: ["<details>\n<summary>Evidence and cost</summary>", ...evidence, "</details>"].join("\n\n"),
  };
  const { text, left } = filledIn(template ?? "", answers);
  const footer = `Nightkeep task \`${task.id}\`. To have it revised, request changes or start a comment with \`/nightkeep\`. Closing declines it for good.`;
  return [...shown([["Warnings", warningsOf(task)]]), left.description, left.issue, text, left.testing, footer]
    .filter(Boolean)
    .join("\n\n");
}

export function replyText({ commit, reason, summary, warnings = [] }: Reply): string {
  const lead = commit ? `Nightkeep has revised this offer, in ${commit}.` : "Nightkeep has left this offer as it was.";
  return [
    lead,
    ...shown([
      ["Warnings", warnings.join("\n")],
      [commit ? "Verdict" : "Why", reason],
      ["In the agent's words (not verified)", summary ?? ""],
    ]),
  ].join("\n\n");
}
