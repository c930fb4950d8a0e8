import { counted } from "#shared/base/text.js";
import { answerCommand, type PublicTask } from "#shared/domain/task/task.js";
import type { Digest } from "./digest.js";
import { describeWouldCost, firstLine, formatSpend } from "./figures.js";

const MAX_ITEMS = 20;
const MAX_DETAIL_CHARS = 600;

/** Such as "2 offered, 1 waiting for you". */
export function digestHeadline({ offered, waiting, on_hold, failed, reports, merged, troubles }: Digest): string {
  const parts = [
    `${offered.length} offered`,
    `${waiting.length} waiting for you`,
    counted(troubles.length, "trouble"),
    `${failed.length} failed`,
    `${on_hold.length} on hold`,
    counted(reports.length, "report"),
    `${merged.length} merged`,
  ];
  return parts.filter((part) => !part.startsWith("0 ")).join(", ") || "Nothing to report";
}

/** Plain text. It quotes repos and models, so whoever shows it must keep it from being read as markup. */
export function digestText(digest: Digest, heading: (title: string) => string = (title) => title): string {
  function section<T>(title: string, items: T[], linesOf: (item: T) => string[]): string[] {
    if (items.length === 0) return [];
    const shown = items.slice(0, MAX_ITEMS).map((item) => `  ${linesOf(item).filter(Boolean).join("\n    ")}`);
    const more = items.length > MAX_ITEMS ? [`  … and ${items.length - MAX_ITEMS} more`] : [];
    return [[heading(`${title} (${items.length})`), ...shown, ...more].join("\n")];
  }
  const sections = [
    ...section("Offered", digest.offered, (task) => [titleOf(task), ...warningsOf(task), `${task.url ?? task.branch}`]),
    ...section("Waiting for you", digest.waiting, (task) => [
      titleOf(task),
      ...warningsOf(task),
      ...(task.waiting_for === "answer" ? [brief(task.reason), answerCommand(task)] : []),
      ...task.approvals.flatMap(({ id, question }) => [brief(question), `nightkeep approve ${id}  (or deny)`]),
    ]),
    ...section("Trouble", digest.troubles, ({ title, body }) => [firstLine(title), brief(body)]),
    ...section("Failed", digest.failed, (task) => [titleOf(task), brief(task.reason)]),
    ...section("On hold", digest.on_hold, (task) => [titleOf(task), brief(task.reason)]),
    ...section("Reports", digest.reports, (task) => [titleOf(task), firstLine(task.summary ?? task.reason, 200)]),
    ...section("Merged", digest.merged, (task) => [titleOf(task)]),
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
