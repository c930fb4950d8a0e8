import { readLedger } from "#shared/budget/ledger.js";
import type { Bus } from "#shared/bus/connect.js";
import { countDeadLetters, latestDeadLetters } from "#shared/bus/dead-letters.js";
import type { Config } from "#shared/config/config.js";
import { localDay } from "#shared/domain/calendar.js";
import { DAILY_ACCOUNT, reservedFrom, spentFrom } from "#shared/domain/ledger.js";
import { SERVICE_NAMES } from "#shared/domain/service-names.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import type { TaskState } from "#shared/domain/task/task.js";
import { isPaused } from "#shared/store/control.js";
import { troublesByKey } from "#shared/store/notices.js";
import { type Presence, presentServices, recentStarts } from "#shared/store/presence.js";
import { readQueue } from "#shared/store/queue.js";
import { getRepoState, repoStore } from "#shared/store/repos.js";
import { filterProgress } from "#shared/store/signals.js";
import { faultsOf } from "./faults.js";
import { readProvider } from "./provider-status.js";
import { readHoldBack } from "./tasks.js";

export type Status = Awaited<ReturnType<typeof readStatus>>;

const DEAD_LETTERS_SHOWN = 5;

/** `queued` saves a read where the caller has the queue. */
export async function readStatus(bus: Bus, config: Config, nowMs: number, queued?: QueueEntry[]) {
  const [present, starts, paused, ledger, queue, repos, stored, signals, deadCount, dead] = await Promise.all([
    presentServices(bus),
    recentStarts(bus),
    isPaused(bus),
    readLedger(bus),
    queued ?? readQueue(bus),
    reposOf(bus, config),
    troublesByKey(bus),
    filterProgress(bus, nowMs),
    countDeadLetters(bus),
    latestDeadLetters(bus, DEAD_LETTERS_SHOWN),
  ]);
  const [counts, providers] = await Promise.all([
    queueCounts(bus, config, queue),
    Promise.all(config.providers.map((provider) => readProvider(bus, provider, { ledger, troubles: stored, nowMs }))),
  ]);
  const outdated = providers.flatMap((provider) => provider.outdated);
  const status = {
    v: 1,
    mode: config.mode,
    paused,
    services: servicesOf(present, config),
    missing_services: SERVICE_NAMES.filter((name) => !present.some(({ service }) => service === name)),
    repos,
    queue: counts,
    spend: {
      day: localDay(nowMs, config.timezone),
      spent: spentFrom(ledger, DAILY_ACCOUNT, nowMs),
      reserved: reservedFrom(ledger, DAILY_ACCOUNT),
      limit: { tokens: config.limits.dailyTokens, usd: config.limits.dailyUsd ?? null },
    },
    providers: providers.map((provider) => provider.status),
    troubles: [...stored].flatMap(([key, trouble]) => (outdated.includes(key) ? [] : trouble)),
    signals: { held: signals.held, undecided: Math.max(0, signals.undecided) },
    dead_letters: {
      count: deadCount,
      latest: dead.map(({ at, consumer, subject, reason }) => ({ at, consumer, subject, reason })),
    },
  };
  return { ...status, faults: faultsOf({ ...status, starts, queue, providers }, nowMs) };
}

/** With no config file to compare with, the copy that started last stands for it. */
function servicesOf(present: Presence[], config: Config) {
  const byAge = present.toSorted((a, b) => a.started_at.localeCompare(b.started_at));
  const current = config.path ? config.hash : byAge.at(-1)?.config_hash;
  return SERVICE_NAMES.flatMap((name) => byAge.filter(({ service }) => service === name)).map(({ v, ...copy }) => ({
    ...copy,
    config_differs: copy.config_hash !== current,
  }));
}

async function queueCounts(bus: Bus, config: Config, entries: QueueEntry[]) {
  const holdBack = await readHoldBack(bus, config, entries);
  const count = (wanted: TaskState) => entries.filter(({ state }) => state === wanted).length;
  return {
    queued: count("queued"),
    running: count("running"),
    verifying: count("verifying"),
    waiting: count("waiting"),
    offered: count("offered"),
    /** These count under their states too. */
    held_back: entries.filter((entry) => holdBack(entry) !== undefined).length,
  };
}

/** With no config file, they are the repos that have ever been watched. */
async function reposOf(bus: Bus, { path, repos }: Config) {
  const names = path ? repos.map(({ name }) => name) : await repoStore(bus).keys();
  return Promise.all(names.map((name) => repoStatus(bus, name)));
}

async function repoStatus(bus: Bus, name: string) {
  const { head, report, streaks } = await getRepoState(bus, name);
  return {
    name,
    head,
    checks: streaks.map((streak) => ({ name: streak.name, outcome: streak.outcome })),
    unreachable: report?.outcome === "unreachable" ? report.reason : null,
  };
}
