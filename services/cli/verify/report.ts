import { counted } from "#shared/base/text.js";
import type { Cause, Gate, Judgement, TestCount, Warning } from "#shared/domain/verdict.js";
import { fenced } from "#shared/forge/inert-text.js";
import { EXIT, paint } from "../output.js";
import { paragraphs, section } from "../render/layout.js";
import { renderGates, renderWarnings } from "../render/task-detail.js";
import type { NamedCommit } from "./commits.js";

export const VERDICTS = {
  pass: { verdict: "verified", title: "Verified", colour: "green", exitCode: EXIT.ok },
  fail: { verdict: "failed", title: "Not verified", colour: "red", exitCode: EXIT.failed },
  approval: { verdict: "needs_approval", title: "A person must look", colour: "yellow", exitCode: EXIT.personNeeded },
} as const satisfies Record<Exclude<Judgement["outcome"], "error">, unknown>;

export type Verdict = (typeof VERDICTS)[keyof typeof VERDICTS];

/** What `--json` prints. */
export interface Report {
  v: 1;
  verdict: Verdict["verdict"];
  reason: string;
  gates: Gate[];
  approvals: Cause[];
  warnings: Warning[];
  flaky: TestCount[];
  still_red: string[];
  base: NamedCommit;
  candidate: NamedCommit;
  commands: Record<string, string>;
  notes: string[];
}

const NOT_RUN = "The checks have not run. Look at those files, then give --approve-dependencies.";

function approvalLines({ approvals }: Report): string {
  const advice = approvals.some(({ label }) => label === "dependencies") ? [NOT_RUN] : [];
  return [...approvals.map(({ label, detail }) => `${label}: ${detail}`), ...advice].join("\n");
}

export function renderText(report: Report, { title, colour }: Verdict): string {
  const last =
    report.approvals.length > 0 ? `See ${report.approvals.map(({ label }) => label).join(", ")} above.` : report.reason;
  return `\n${paragraphs(
    section("Warnings", renderWarnings(report.warnings)),
    section("Gates", renderGates(report.gates)),
    section("Approvals", approvalLines(report)),
    `${paint(colour, `${title}.`)} ${last}${report.warnings.length > 0 ? ` See the ${counted(report.warnings.length, "warning")} above.` : ""}`,
  )}`;
}

/** The headings are Nightkeep's own words. All that a repo or its author wrote stands in code blocks. */
export function renderMarkdown(report: Report, { title }: Verdict): string {
  const { reason, gates, approvals, warnings, base, candidate, commands, notes } = report;
  const folded = (summary: string, text: string, isOpen = false) =>
    `<details${isOpen ? " open" : ""}>\n<summary>${summary}</summary>\n\n${fenced(text)}\n\n</details>`;
  const judged = [
    `Judged ${candidate.name} against ${base.name} at ${base.commit.slice(0, 12)}.`,
    ...Object.entries(commands).map(([name, command]) => `${name}: ${command}`),
    ...notes,
  ];
  return paragraphs(
    `## Nightkeep: ${title.toLowerCase()}`,
    warnings.length > 0
      ? `### Warnings\n\n${fenced(warnings.map(({ label, detail }) => `${label}: ${detail}`).join("\n"))}`
      : "",
    fenced(approvals.length > 0 ? approvalLines(report) : reason),
    ...gates.map(({ name, outcome, evidence }) => folded(`<b>${name}</b>: ${outcome}`, evidence, outcome === "fail")),
    folded("What was run", judged.join("\n")),
  );
}
