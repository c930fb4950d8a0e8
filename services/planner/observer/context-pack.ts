import { clip, headline } from "#shared/base/text.js";
import type { RepoConfig } from "#shared/config/config.js";
import { namesOf } from "#shared/config/lookup.js";
import { formatLocal } from "#shared/domain/calendar.js";
import type { FileChange } from "#shared/domain/change.js";
import { describeNotes } from "#shared/domain/memory.js";
import type { Signal } from "#shared/domain/signal.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import { changesBetween } from "#shared/git/diff.js";
import { grepAt } from "#shared/git/files.js";
import { commitsBetween } from "#shared/git/history.js";
import { hasCommit, openMirror } from "#shared/git/mirror.js";
import { asData, DATA_RULE } from "#shared/model/conversation.js";
import { rememberedNotes } from "#shared/store/memory.js";
import type { Session } from "#shared/store/sessions.js";
import { describeTasks } from "#shared/store/tasks.js";
import { type Planning, signalText } from "../planning.js";
import { MAX_TASKS, type ObserverState } from "./actions.js";
import type { PlannerQuestion } from "./consult.js";
import type { Report } from "./reports.js";

const MAX_EVENT_CHARS = 2500;
const MAX_LIST_CHARS = 1200;
const MAX_LINE_CHARS = 200;
const MAX_OPEN_TASKS = 20;

export const OBSERVER_SYSTEM = `You are the Observer of Nightkeep, which looks after git repositories while their owner is away.
Decide whether the event calls for work. Usually it does not: then call no tool, and say why in one sentence.
Create a task only for a small, concrete piece of work that the evidence shows and that the owner would welcome.
The agent will not see a report, so put the finding, with its files, into the goal.
Never repeat an open task or a declined offer. Red checks are fixed by a rule, so leave them.
Make all your calls in one reply. ${DATA_RULE}`;

/** What the Observer is about to look at. */
export interface ObserverInput {
  signal: Signal;
  repo: RepoConfig | undefined;
  head: string | null;
  seen: ObserverState;
  /** Newest first. */
  sessions: Session[];
  openTasks: QueueEntry[];
}

/** The Observer's prompt. Each part has its own bound, so that a large one cannot crowd out the others. */
export async function contextPack(
  planning: Planning,
  input: ObserverInput,
  reports: Report[],
): Promise<PlannerQuestion["prompt"]> {
  const { bus, config, clock } = planning;
  const { signal, repo, head, seen, sessions, openTasks } = input;
  const local = (atMs: number) => formatLocal(atMs, config.timezone);
  const event = signalText(signal);
  const notes = repo ? await rememberedNotes(bus, repo.name) : [];
  const noted = (isDeclined: boolean) =>
    describeNotes(
      notes.filter(({ state }) => (state === "declined") === isDeclined),
      10 * MAX_LIST_CHARS,
    ).match(/(?<=^- ).*/gm) ?? [];
  const repos = namesOf(config.repos).join(", ");
  const types = config.agents.flatMap((agent) => agent.types);

  return [
    "[Event]",
    `Kind: ${signal.kind}`,
    event.text && asData(event.label, clip(event.text, MAX_EVENT_CHARS)),
    "\n[Context]",
    `Local time: ${local(clock.now())} (${config.timezone})`,
    { names: repo ? `Repo: ${repo.name}` : `The event names no repo. Repos: ${headline(repos, 1000)}` },
    { names: repo ? `Checks: ${headline(Object.keys(repo.checks).join(", "), 500) || "none"}` : "" },
    ...lists({
      ...(repo && head && (await repoChanges(planning, repo, seen.commit, head))),
      "Open tasks": await describeTasks(bus, openTasks.slice(-MAX_OPEN_TASKS)),
      "Last session activity": sessions
        .slice(0, 3)
        .map(
          ({ session, summary, last_activity_at }) => `${local(Date.parse(last_activity_at))} ${session}: ${summary}`,
        ),
    }),
    ...reports.map(({ goal, text }) => asData(`new research report on: ${goal}`, text)),
    "\n[History]",
    ...lists({
      "Your recent decisions": seen.decisions.toReversed(),
      "Declined offers": noted(true),
      Memory: noted(false),
    }),
    "\n[Available Actions]",
    {
      names: `- create_task, at most ${MAX_TASKS} times${types.length > 0 ? `. Types with an agent of their own: ${types.join(", ")}` : ""}`,
    },
    "- notify, at most once",
    "- no call, for no action",
  ];
}

function lists(listing: Listing): string[] {
  return Object.entries(listing).map(([heading, lines]) => {
    if (lines.length === 0) return `${heading}: none`;
    const shown: string[] = [];
    let room = MAX_LIST_CHARS;
    for (const line of lines) {
      const short = headline(line, MAX_LINE_CHARS);
      room -= short.length + 1;
      if (room < 0) break;
      shown.push(short);
    }
    if (shown.length < lines.length) shown.push(`… and ${lines.length - shown.length} more`);
    return asData(heading, shown.join("\n"));
  });
}

const MAX_COMMITS = 30;
const RECENT_COMMITS = 10;
const MARKER = "\\b(TODO|FIXME|HACK|XXX)\\b";

/** Lists of lines, by their headings. */
export type Listing = Record<string, string[]>;

/** What happened between two heads. With nothing to compare, it is the latest commits and the TODOs as they stand. */
export async function repoChanges(
  planning: Planning,
  repo: RepoConfig,
  since: string | null,
  head: string,
): Promise<Listing> {
  const mirror = await openMirror(planning.dataDir, repo);
  await mirror.ensure(head, planning.signal);
  const commits = async (base: string | null, limit: number) =>
    (await commitsBetween(mirror, base, head, limit)).map(
      ({ commit, author, subject }) => `${commit.slice(0, 8)} ${author}: ${subject}`,
    );
  // A force-push may have taken the earlier head away, and a vendored tree may be too large to diff.
  if (since !== null && since !== head && (await hasCommit(mirror, since))) {
    const changes = await changesBetween(mirror, since, head).catch(() => []);
    return {
      "Commits since the last look": await commits(since, MAX_COMMITS),
      "Changed files": changes.map(({ status, path }) => `${status} ${path}`),
      "New TODOs": changes.flatMap(newTodos),
    };
  }
  const todos = await grepAt(mirror, head, MARKER, { limit: MAX_COMMITS });
  return {
    [since === head ? "Latest commits (none is new)" : "Latest commits"]: await commits(null, RECENT_COMMITS),
    "Existing TODOs": todos.map(({ path, line, text }) => `${path}:${line}: ${text}`),
  };
}

/** One that only moved within its file is not new. */
function newTodos({ path, binary, hunks }: FileChange): string[] {
  if (binary) return [];
  const marker = new RegExp(MARKER);
  const removed = new Set(hunks.flatMap((hunk) => hunk.removed.map((line) => line.trim())));
  return hunks.flatMap(({ added, newStart }) =>
    added.flatMap((line, index) =>
      marker.test(line) && !removed.has(line.trim()) ? [`${path}:${newStart + index}: ${headline(line, 200)}`] : [],
    ),
  );
}
