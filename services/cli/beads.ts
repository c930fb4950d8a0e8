import { z } from "zod";
import { nestsDeeperThan } from "#shared/base/json-nesting.js";
import { keyOf, Problem, quoted } from "#shared/base/problem.js";
import { closest } from "#shared/base/suggest.js";
import { headline, splitLines } from "#shared/base/text.js";
import { flag, listOf, refuse } from "#shared/config/fields.js";
import { isTable, withLowerCaseKeys } from "#shared/config/toml.js";
import type { BacklogDraft, BacklogItem } from "#shared/domain/backlog.js";
import { hasEnded, type Task, type TaskState } from "#shared/domain/task/task.js";

const MAX_ISSUES = 100_000;
const MAX_LINE_CHARS = 4 * 2 ** 20;
const MAX_NESTING = 32;
const MAX_LINKS = 1000;
const MAX_FAULTS_SHOWN = 10;

/** Any other status, a project's own included, is open. */
const STATES = new Map<string, BacklogItem["state"]>([
  ["closed", "closed"],
  ["tombstone", "closed"],
  ["done", "closed"],
  ["deferred", "held"],
  ["blocked", "held"],
  ["pinned", "held"],
  ["hooked", "held"],
]);

/** What `bd ready` leaves out. */
const RECORD_TYPES = ["merge-request", "gate", "molecule", "message", "agent", "role", "rig"];

/** The links that hold an issue back, by their letters. Any other, a project's own included, is only a remark. */
const LINK_TYPES = new Map([
  ["blocks", "blocks"],
  ["blockedby", "blocks"],
  ["dependson", "blocks"],
  ["parentchild", "parent-child"],
]);

const textOrNumber = z.union([z.string(), z.number().transform(String)]);
const id = textOrNumber.pipe(z.string().trim().min(1).max(200));
const word = z.string().trim().toLowerCase().max(100).nullish();
/** An export from SQL has 0 and 1. */
const mark = z.preprocess((value) => (typeof value === "number" ? value !== 0 : value || false), flag);
const prose = z.string().nullish();
const list = <T extends z.ZodType>(item: T) => z.preprocess((value) => [value ?? []].flat(), listOf(item, MAX_LINKS));
const linkType = word.transform((typed, context) => {
  if (!typed) return "blocks";
  const known = LINK_TYPES.get(typed.replace(/[^\p{L}\p{N}]/gu, ""));
  if (known) return known;
  const meant = closest(typed, ["blocks", "parent-child"]);
  return meant ? refuse(context, `${quoted(typed)} would hold nothing back. Write "${meant}" if that is meant`) : typed;
});
const priority = textOrNumber
  .pipe(
    z
      .string()
      .trim()
      .regex(/^p?[0-4]$/i, "must be 0 to 4"),
  )
  .transform((text) => Number(text.at(-1)));
const time = z
  .string()
  .trim()
  .refine(
    (text) => text === "" || (/^\d{4}-\d\d?-\d/.test(text) && new Date(text).getUTCFullYear() <= 9999),
    "must be a time, such as 2026-06-01T09:00:00Z",
  );

const issueSchema = z.object({
  id,
  title: z.string().trim().min(1),
  description: prose,
  design: prose,
  acceptance_criteria: prose,
  notes: prose,
  status: word,
  issue_type: word,
  priority: priority.nullish(),
  labels: list(z.string()),
  defer_until: time.nullish(),
  pinned: mark,
  ephemeral: mark,
  is_template: mark,
  dependencies: list(
    z.preprocess(withLowerCaseKeys, z.object({ issue_id: id.nullish(), depends_on_id: id, type: linkType })),
  ),
});
type BeadsIssue = z.infer<typeof issueSchema>;

/**
 * Reads a beads `issues.jsonl`. One bad line refuses the whole file, with its number: it might have been the issue
 * that holds others back. Of two lines with one id, the later counts.
 */
export function readIssues(text: string, name: string): BacklogDraft[] {
  const items = new Map<string, BacklogDraft>();
  const faults: string[] = [];
  for (const [index, line] of splitLines(text, name).entries()) {
    const reading = readLine(line.trim());
    if (typeof reading === "string") faults.push(`${name}:${index + 1}: ${reading}`);
    else if (reading) items.set(reading.id, itemOf(reading));
    if (faults.length === MAX_FAULTS_SHOWN) break;
    if (items.size > MAX_ISSUES)
      throw new Problem(`${name} holds over ${MAX_ISSUES} issues.`, "Leave out closed ones.");
  }
  if (faults.length > 0) throw new Problem(`${faults.join("\n")}\nNothing was imported.`);
  return [...items.values()];
}

/** A string is a fault, and undefined a line that is no issue. */
function readLine(line: string): BeadsIssue | string | undefined {
  if (line === "") return undefined;
  if (/^(<{7}|={7}|>{7})/.test(line)) return "a merge conflict marker. Resolve the conflict.";
  if (line.length > MAX_LINE_CHARS) return `over the limit of ${MAX_LINE_CHARS / 2 ** 20} MiB for one issue.`;
  if (nestsDeeperThan(line, MAX_NESTING)) return `nested over the limit of ${MAX_NESTING} levels.`;
  let json: unknown;
  try {
    json = withLowerCaseKeys(JSON.parse(line));
  } catch {
    return "not JSON. The file must hold one whole object a line.";
  }
  if (!isTable(json)) return "not a JSON object. The file must hold one object a line.";
  if ("_schema" in json || word.safeParse(json._type ?? "issue").data !== "issue") return undefined;
  const parsed = issueSchema.safeParse(json);
  if (parsed.success) return parsed.data;
  return parsed.error.issues
    .slice(0, 3)
    .map(({ path, message }) => `${keyOf(path)}: ${message}.`)
    .join(" ");
}

function itemOf(issue: BeadsIssue): BacklogDraft {
  const own = issue.dependencies.filter(({ issue_id }) => (issue_id ?? issue.id) === issue.id);
  const linked = (kind: string) => own.filter(({ type }) => type === kind).map(({ depends_on_id }) => depends_on_id);
  const sections = { Design: issue.design, "Acceptance criteria": issue.acceptance_criteria, Notes: issue.notes };
  const more = Object.entries(sections).map(([heading, text]) => text && `${heading}:\n${text}`);
  const isRecord =
    issue.pinned || issue.ephemeral || issue.is_template || RECORD_TYPES.includes(issue.issue_type ?? "");
  return {
    ...(isRecord && { is_record: true }),
    id: issue.id,
    title: issue.title,
    body: [issue.description, ...more].filter(Boolean).join("\n\n"),
    priority: issue.priority ?? undefined,
    type: issue.issue_type || "task",
    labels: issue.labels,
    state: STATES.get(issue.status ?? "") ?? "open",
    not_before: issue.defer_until ? new Date(issue.defer_until).toISOString() : null,
    blocked_by: linked("blocks"),
    parents: linked("parent-child"),
  };
}

/** The most that beads takes. */
const MAX_TITLE_BYTES = 500;

function titleOf(goal: string): string {
  let chars = MAX_TITLE_BYTES;
  while (Buffer.byteLength(headline(goal, chars)) > MAX_TITLE_BYTES) chars--;
  return headline(goal, chars);
}

const BEADS_TYPES = ["bug", "feature", "task", "epic", "chore"];

const STATUS: Record<TaskState, string> = {
  queued: "open",
  running: "in_progress",
  verifying: "in_progress",
  offered: "in_progress",
  waiting: "blocked",
  merged: "closed",
  done: "closed",
  declined: "closed",
  failed: "closed",
  cancelled: "closed",
};

/** The id of the task that an exported issue stands for. */
export function taskIdIn(issueId: string): string | undefined {
  return /^nk-([0-9a-f]{12})$/.exec(issueId)?.[1];
}

/** A task as a beads issue. One that came from `item` keeps that issue's id, type, labels and links. */
export function issueOf(task: Task, item: BacklogItem | undefined) {
  const id = item?.id ?? `nk-${task.id}`;
  // A task that got nowhere has not resolved the owner's issue.
  const isUnresolved = item && item.state !== "closed" && ["declined", "failed", "cancelled"].includes(task.state);
  const links = (ids: string[] = [], type: string) =>
    ids.map((depends_on_id) => ({ issue_id: id, depends_on_id, type }));
  return {
    id,
    title: titleOf(task.goal),
    description: item ? item.body : (task.summary ?? ""),
    notes: `Nightkeep's task ${task.id} is ${task.state}. ${task.reason}`,
    status: isUnresolved ? "open" : STATUS[task.state],
    priority: task.priority,
    issue_type: item?.type ?? (task.fix ? "bug" : BEADS_TYPES.includes(task.type) ? task.type : "task"),
    labels: item?.labels ?? [`repo:${task.repo}`, `source:${task.source}`, `type:${task.type}`],
    dependencies: [...links(item?.blocked_by, "blocks"), ...links(item?.parents, "parent-child")],
    created_at: task.created_at,
    updated_at: task.updated_at,
    ...(hasEnded(task.state) && !isUnresolved && { closed_at: task.updated_at, close_reason: task.reason }),
  };
}
