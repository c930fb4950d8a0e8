// The dashboard's lists. A search and its counts cover all that is stored, however few items are shown.
import { Hono } from "hono";
import { z } from "zod";
import { presentTasks } from "#shared/app/tasks.js";
import { foldName } from "#shared/base/text.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Decision } from "#shared/domain/signal.js";
import { publicTask, type Task, type TaskState } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { decisionsRevision, listDecisions } from "#shared/store/signals.js";
import { getTasks, tasksWrittenAfter } from "#shared/store/tasks.js";
import { type Found, SIGNAL_FILTERS, TASK_FILTERS } from "./answers.js";
import { LIMIT, queryOf } from "./input.js";

/** `weight` is how many it counts for: a row of signals may stand for a storm of repeats. */
interface Entry<T> {
  item: T;
  filter: string;
  words: string;
  weight: number;
}

const searchable = (parts: (string | null | undefined)[]) => foldName(parts.filter(Boolean).join(" "));

function queryFor(filters: readonly string[]) {
  return {
    ...LIMIT,
    q: z.string().max(500, "is over 500 characters").default(""),
    filter: z.enum(["all", ...filters]).default("all"),
  };
}

function search<T>(entries: Entry<T>[], { q, filter, limit }: { q: string; filter: string; limit: number }): Found<T> {
  const wanted = foldName(q).split(/\s+/);
  const found = entries.filter(({ words }) => wanted.every((word) => words.includes(word)));
  const counts: Record<string, number> = {};
  for (const entry of found)
    for (const name of ["all", entry.filter]) counts[name] = (counts[name] ?? 0) + entry.weight;
  const chosen = found.filter((entry) => filter === "all" || entry.filter === filter);
  return { v: 1, items: chosen.slice(0, limit).map(({ item }) => item), has_more: chosen.length > limit, counts };
}

const FILTER_OF: Record<TaskState, (typeof TASK_FILTERS)[number]> = {
  ...{ queued: "active", running: "active", verifying: "active" },
  ...{ waiting: "waiting", offered: "offered", failed: "failed" },
  ...{ merged: "closed", declined: "closed", done: "closed", cancelled: "closed" },
};
const MAX_GOAL_CHARS = 2000;

function taskEntry(task: Task): Entry<Pick<Task, "id" | "created_at">> {
  const { id, repo, goal, source, type, state, title, commit, url, created_at } = publicTask(task);
  // As `git branch -a` prints it, which holds the shorter spellings too.
  const branch = task.branch ?? task.offered_as?.branch;
  const names = [id, repo, source, type, state, title, commit, url, branch && `remotes/origin/${branch}`];
  const words = searchable([...names, goal.slice(0, MAX_GOAL_CHARS)]);
  return { item: { id, created_at }, filter: FILTER_OF[state], words, weight: 1 };
}

/** Reads every task at the first call, and after that only those that have been written since. Newest first. */
function taskIndex(bus: Bus) {
  const entries = new Map<string, ReturnType<typeof taskEntry>>();
  let sequence = 0;
  return async () => {
    for (;;) {
      const from = sequence;
      const page = await tasksWrittenAfter(bus, from);
      // Another request has read this page meanwhile, and perhaps newer ones.
      if (from !== sequence) continue;
      for (const task of page.tasks) entries.set(task.id, taskEntry(task));
      sequence = page.sequence;
      if (page.isLast) break;
    }
    const ageOf = ({ item }: ReturnType<typeof taskEntry>) => Date.parse(item.created_at);
    return [...entries.values()].reverse().sort((a, b) => ageOf(b) - ageOf(a));
  };
}

function signalEntry(decision: Decision): Entry<Decision> {
  const { id, kind, repo, key, session, summary, reason, tasks, outcome, count } = decision;
  const words = searchable([id, kind, repo, key, session, summary, reason, ...tasks]);
  return { item: decision, filter: outcome, words, weight: count };
}

const MAX_SIGNAL_ROWS = 50_000;

function signalIndex(bus: Bus) {
  let known: { revision: number; entries: Entry<Decision>[] } | undefined;
  return async () => {
    const revision = await decisionsRevision(bus);
    if (known?.revision !== revision)
      known = { revision, entries: (await listDecisions(bus, MAX_SIGNAL_ROWS)).map(signalEntry) };
    return known.entries;
  };
}

export function searchRoutes({ bus, config, clock }: ActorContext): Hono {
  const [allTasks, allSignals] = [taskIndex(bus), signalIndex(bus)];
  return new Hono()
    .get("/tasks", async (c) => {
      const query = queryOf(c, queryFor(TASK_FILTERS));
      const found = search(await allTasks(), query);
      const ids = found.items.map(({ id }) => id);
      return c.json({ ...found, items: await presentTasks(bus, config, await getTasks(bus, ids), clock.now()) });
    })
    .get("/signals", async (c) => {
      const query = queryOf(c, queryFor(SIGNAL_FILTERS));
      return c.json(search(await allSignals(), query));
    });
}
