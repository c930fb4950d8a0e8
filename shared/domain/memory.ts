import { z } from "zod";
import { headline } from "#shared/base/text.js";
import { normalizeGoal } from "./goal.js";
import { TASK_STATES, type Task } from "./task/task.js";

const MAX_NOTES = 100;
const MAX_ENTRIES = 200;
/** What the owner turned down matters longest, so this many outlive newer entries. */
const MAX_KEPT_DECLINES = 50;
const MAX_TASKS_OF_AN_ENTRY = 10;

const noteSchema = z.object({
  /** Notes about the same work have the same subject. */
  subject: z.string(),
  /** Oldest first. */
  tasks: z.array(z.string()),
  state: z.enum(TASK_STATES),
  at: z.iso.datetime(),
  text: z.string(),
  /** It was declined with a comment. */
  has_comment: z.boolean().optional(),
});
export type Note = z.infer<typeof noteSchema>;

export const memorySchema = z.object({
  v: z.literal(1),
  /** One for each task that has finished since the last consolidation. */
  notes: z.array(noteSchema),
  /** One for each subject, newest first. */
  entries: z.array(noteSchema),
});
export type Memory = z.infer<typeof memorySchema>;

export const EMPTY_MEMORY: Memory = { v: 1, notes: [], entries: [] };

export function noteOf(task: Task): Note {
  const { id, goal, state, reason, summary, closing_comment: said, updated_at } = task;
  const comment = said ? [`Its maintainers said: ${headline(said, 600)}`] : [];
  const text = [
    `${headline(goal, 160)} [${state}]`,
    headline(reason, 200),
    ...comment,
    headline(summary ?? "", said ? 200 : 440),
  ];
  return {
    // What a maintainer said must not give way to the next task with the same goal.
    subject: headline(normalizeGoal(goal), 200) + (said ? ` ${id}` : ""),
    ...(said && { has_comment: true }),
    tasks: [id],
    state,
    at: updated_at,
    text: text.join(" ").trim(),
  };
}

/** A task's later note replaces its earlier one. */
export function withNote(memory: Memory, note: Note): Memory {
  const room = memory.notes.length < MAX_NOTES ? memory : consolidated(memory);
  return { ...room, notes: [...room.notes.filter(({ tasks }) => tasks[0] !== note.tasks[0]), note] };
}

/** Folds the notes into the entries: for each subject, the latest word and the tasks that led to it. */
export function consolidated(memory: Memory): Memory {
  if (memory.notes.length === 0) return memory;
  const bySubject = new Map<string, Note>();
  for (const note of [...memory.entries, ...memory.notes].sort((a, b) => a.at.localeCompare(b.at))) {
    const tasks = new Set([...(bySubject.get(note.subject)?.tasks ?? []), ...note.tasks]);
    bySubject.set(note.subject, { ...note, tasks: [...tasks].slice(-MAX_TASKS_OF_AN_ENTRY) });
  }
  const newest = [...bySubject.values()].sort((a, b) => b.at.localeCompare(a.at));
  const declines = newest.filter(({ state }) => state === "declined").slice(0, MAX_KEPT_DECLINES);
  const kept = new Set([...new Set([...declines, ...newest])].slice(0, MAX_ENTRIES));
  return { v: 1, notes: [], entries: newest.filter((entry) => kept.has(entry)) };
}

/** One line for each note, for a prompt. Notes that would pass `maxChars` are left out. */
export function describeNotes(notes: Note[], maxChars: number): string {
  let text = "";
  for (const { at, tasks, text: words } of notes) {
    const line = `- ${at.slice(0, 10)}: ${words}${tasks.length > 1 ? ` (the last of ${tasks.length} such tasks)` : ""}\n`;
    if (text.length + line.length > maxChars) break;
    text += line;
  }
  return text.trimEnd();
}
