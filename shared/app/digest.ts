import { isProblem, orProblem } from "#shared/base/problem.js";
import { readLedger } from "#shared/budget/ledger.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import { worstCostOf } from "#shared/config/spending.js";
import { localDay } from "#shared/domain/calendar.js";
import { sumOf, totalSpend } from "#shared/domain/ledger.js";
import { isAgentsSummary } from "#shared/domain/task/account.js";
import { type QueueEntry, queueEntryOf } from "#shared/domain/task/queue-entry.js";
import {
  hasEnded,
  isoTime,
  pendingApprovals,
  publicTask,
  type TaskState,
  waitsForPerson,
} from "#shared/domain/task/task.js";
import { readQueue } from "#shared/store/queue.js";
import { countTaskEvents, latestTaskEvents, taskEventsOfKind, wasOffered } from "#shared/store/task-events.js";
import { getTasks } from "#shared/store/tasks.js";
import { dailyLimitReason } from "./budget-wait.js";
import { readStatus } from "./status.js";
import { readHoldBack } from "./tasks.js";

export type Digest = Awaited<ReturnType<typeof buildDigest>>;

const DAY_MS = 86_400_000;
const MAX_TASKS_READ = 1000;

interface Extent {
  sinceMs?: number | undefined;
  /** How many of the tasks that ended in each way are listed. The rest are only counted. */
  listed?: number | undefined;
}

/** What is open now, whatever its age, and what has ended since `sinceMs`. It calls no model. */
export async function buildDigest(bus: Bus, config: Config, nowMs: number, extent: Extent = {}) {
  const { sinceMs = nowMs - DAY_MS, listed = MAX_TASKS_READ } = extent;
  const queued = readQueue(bus);
  const [queue, { faults, troubles }, failed, done, merged, ledger, merge_rate] = await Promise.all([
    queued,
    queued.then((entries) => readStatus(bus, config, nowMs, entries)),
    latestTaskEvents(bus, "failed", sinceMs, listed),
    latestTaskEvents(bus, "done", sinceMs, listed),
    latestTaskEvents(bus, "merged", sinceMs, listed),
    readLedger(bus),
    mergeRate(bus),
  ]);
  const holdBack = await readHoldBack(bus, config, queue);
  const resting = queue.filter(
    (entry) => ["offered", "waiting"].includes(entry.state) || entry.wake_at || holdBack(entry),
  );
  const open = resting.toSorted((a, b) => b.created_at.localeCompare(a.created_at)).map(({ id }) => id);
  const ended = [failed, done, merged].flatMap(({ events }) => events.map(({ task }) => task));
  const ids = new Set([...open.slice(0, MAX_TASKS_READ), ...ended]);
  const tasks = await getTasks(bus, [...ids]);
  const since_day = localDay(sinceMs, config.timezone);
  const inState = (wanted: TaskState) => tasks.filter(({ state }) => state === wanted).map(publicTask);
  return {
    v: 1,
    since: isoTime(sinceMs),
    at: isoTime(nowMs),
    faults,
    /** Those with a warning first. */
    offered: inState("offered").sort((a, b) => Math.sign(b.warnings.length) - Math.sign(a.warnings.length)),
    /** Waiting for a person's answer. */
    waiting: tasks
      .filter((task) => pendingApprovals(task).length > 0 || task.waiting_for === "answer")
      .map((task) => ({
        ...publicTask(task),
        approvals: pendingApprovals(task).map(({ id, question, expires_at }) => ({ id, question, expires_at })),
      })),
    /** Waiting for budget, a provider or a remote, or held back. */
    on_hold: tasks.flatMap((task) => {
      const isParked = task.state === "waiting" ? !waitsForPerson(task) : task.wake_at !== null;
      const reason = isParked
        ? (dailyLimitReason(config, ledger, task, nowMs) ?? task.reason)
        : holdBack(queueEntryOf(task));
      return reason ? [{ ...publicTask(task), reason }] : [];
    }),
    failed: inState("failed"),
    reports: tasks
      .filter(({ state }) => state === "done")
      .map((task) => ({ ...publicTask(task), is_agents_summary: isAgentsSummary(task) })),
    merged: inState("merged"),
    not_listed: { failed: failed.more, reports: done.more, merged: merged.more },
    merge_rate,
    troubles,
    /** In `observe` mode: the most that the tasks planned since `since` would have cost. */
    would_cost: config.mode === "observe" ? await wouldCost(bus, config, queue, sinceMs, nowMs) : null,
    /** The ledger counts whole local days, and the planner's use as well as the tasks'. */
    spent: { since_day, ...totalSpend(ledger.history.filter(({ day }) => day >= since_day)) },
  };
}

/** Of the offers that were settled in the last 30 days. `share` is null while there are none. */
async function mergeRate(bus: Bus) {
  const [merged, declined, withdrawn] = await Promise.all([
    countTaskEvents(bus, "merged"),
    countEndedOffers(bus, "declined"),
    countEndedOffers(bus, "cancelled"),
  ]);
  const settled = merged + declined + withdrawn;
  return { merged, declined, withdrawn, share: settled > 0 ? merged / settled : null };
}

async function countEndedOffers(bus: Bus, kind: "declined" | "cancelled"): Promise<number> {
  const events = await taskEventsOfKind(bus, kind);
  const tasksWith = (said: boolean | undefined) =>
    events.flatMap((each) => (each.was_offered === said ? each.task : []));
  // An earlier release's events do not say.
  const older = await getTasks(bus, tasksWith(undefined).slice(-MAX_TASKS_READ));
  return new Set([...tasksWith(true), ...older.flatMap((task) => (wasOffered(task) ? task.id : []))]).size;
}

/** Every attempt at its caps, but for metered use no more than the limits of the days in question allow. */
async function wouldCost(bus: Bus, config: Config, queue: QueueEntry[], sinceMs: number, nowMs: number) {
  const open = queue.filter(({ state }) => state !== "offered" && !hasEnded(state));
  const ids = open.flatMap(({ id, created_at }) => (Date.parse(created_at) >= sinceMs ? id : []));
  const planned = await getTasks(bus, ids.slice(0, MAX_TASKS_READ));
  const costs = planned.map((task) => orProblem(() => worstCostOf(config, task, nowMs)));
  const { tokens, usd } = sumOf(costs.flatMap((cost) => (isProblem(cost) ? [] : cost)));
  const dayOf = (atMs: number) => Date.parse(localDay(atMs, config.timezone)) / DAY_MS;
  const days = dayOf(nowMs) - dayOf(sinceMs) + 1;
  const isBound = config.providers.every(({ billing }) => billing === "metered");
  const within = (amount: number, daily?: number) =>
    isBound && daily !== undefined ? Math.min(amount, days * daily) : amount;
  return {
    tasks: planned.length,
    tokens: within(tokens, config.limits.dailyTokens),
    usd: within(usd, config.limits.dailyUsd),
  };
}
