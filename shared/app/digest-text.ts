import { counted } from "#shared/base/text.js";
import { answerCommand, type PublicTask } from "#shared/domain/task/task.js";
import type { Digest } from "./digest.js";
import { describeWouldCost, firstLine, formatSpend } from "./figures.js";

const MAX_ITEMS = 20;
/** What to ask `buildDigest` for. It is more than is shown, since some of the tasks have been retried since. */
export const LISTED_FOR_TEXT = 30;
const MAX_DETAIL_CHARS = 600;

/** Such as "2 offered, 1 waiting for you". A phone may show no more than its start, so the gravest fault goes there. */
export function digestHeadline(digest: Digest): string {
  const { offered, waiting, on_hold, failed, reports, merged, faults, not_listed } = digest;
  const parts = [
    `${offered.length} offered`,
    `${waiting.length} waiting for you`,
    `${failed.length + not_listed.failed} failed`,
    `${on_hold.length} on hold`,
    counted(reports.length + not_listed.reports, "report"),
    `${merged.length + not_listed.merged} merged`,
  ];
  const [gravest, ...others] = faults;
  const more = others.length > 0 ? `, and ${counted(others.length, "more trouble")}` : "";
  const counts = parts.filter((part) => !part.startsWith("0 ")).join(", ");
  return (
    [gravest && `${firstLine(gravest.title, 80)}${more}`, counts].filter(Boolean).join(". ") || "Nothing to report"
  );
}

/** Plain text. It quotes repos and models, so whoever shows it must keep it from being read as markup. */
export function digestText(digest: Digest, heading: (title: string) => string = (title) => title): string {
  function section<T>(title: string, items: T[], linesOf: (item: T) => string[], notListed = 0): string[] {
    const count = items.length + notListed;
    if (count === 0) return [];
    const shown = items.slice(0, MAX_ITEMS).map((item) => `  ${linesOf(item).filter(Boolean).join("\n    ")}`);
    const more = count > shown.length ? [`  … and ${count - shown.length} more`] : [];
    return [[heading(`${title} (${count})`), ...shown, ...more].join("\n")];
  }
  const { not_listed } = digest;
  const sections = [
    ...section("Trouble", digest.faults, ({ title, body }) => [firstLine(title), brief(body)]),
    ...section("Offered", digest.offered, (task) => [titleOf(task), ...warningsOf(task), `${task.url ?? task.branch}`]),
    ...section("Waiting for you", digest.waiting, (task) => [
      titleOf(task),
      ...warningsOf(task),
      ...(task.waiting_for === "answer" ? [brief(task.reason), answerCommand(task)] : []),
      ...task.approvals.flatMap(({ id, question }) => [brief(question), `nightkeep approve ${id}  (or deny)`]),
    ]),
    ...section("Failed", digest.failed, (task) => [titleOf(task), brief(task.reason)], not_listed.failed),
    ...section("On hold", digest.on_hold, (task) => [titleOf(task), brief(task.reason)]),
    ...section(
      "Reports",
      digest.reports,
      (task) => [
        titleOf(task),
        `${task.is_agents_summary ? "The agent says (not verified): " : ""}${firstLine(task.summary ?? task.reason, 200)}`,
      ],
      not_listed.reports,
    ),
    ...section("Merged", digest.merged, (task) => [titleOf(task)], not_listed.merged),
  ];
  const spent = `Spent since the start of ${digest.spent.since_day}: ${formatSpend(digest.spent)}.`;
  return [
    ...(sections.length > 0 ? sections : ["Nothing to report."]),
    ...[describeMergeRate(digest)].filter(Boolean),
    spent,
    ...(digest.would_cost?.tasks ? [describeWouldCost(digest.would_cost)] : []),
  ].join("\n\n");
}

function describeMergeRate({ merge_rate: { merged, declined, withdrawn, share } }: Digest): string {
  if (share === null) return "";
  const settled = counted(merged + declined + withdrawn, "offer");
  return `Merged in the last 30 days: ${merged} of ${settled} (${Math.round(100 * share)}%). ${declined} declined, ${withdrawn} withdrawn.`;
}

function titleOf({ id, repo, goal }: PublicTask): string {
  return `${id}  ${repo}: ${firstLine(goal)}`;
}

function warningsOf({ warnings }: PublicTask): string[] {
  return warnings.map(({ detail }) => `Warning: ${brief(detail)}`);
}

function brief(text: string): string {
  return firstLine(text.replace(/\s+/g, " "), MAX_DETAIL_CHARS);
}
