import { readLedger } from "#shared/budget/ledger.js";
import type { Bus } from "#shared/bus/connect.js";
import { countDeadLetters, latestDeadLetters } from "#shared/bus/dead-letters.js";
import type { Config, ProviderConfig } from "#shared/config/config.js";
import { localDay } from "#shared/domain/calendar.js";
import { DAILY_ACCOUNT, type Ledger, quotaAccount, reservedFrom, spentFrom } from "#shared/domain/ledger.js";
import { SERVICE_NAMES } from "#shared/domain/service-names.js";
import { isoTime, type TaskState } from "#shared/domain/task/task.js";
import { isPaused } from "#shared/store/control.js";
import { openTroubles } from "#shared/store/notices.js";
import { type Presence, presentServices } from "#shared/store/presence.js";
import { providerBlock } from "#shared/store/providers.js";
import { readQueue } from "#shared/store/queue.js";
import { getRepoState } from "#shared/store/repos.js";
import { filterProgress } from "#shared/store/signals.js";
import { readHoldBack } from "./tasks.js";

export type Status = Awaited<ReturnType<typeof readStatus>>;

const DEAD_LETTERS_SHOWN = 5;

export async function readStatus(bus: Bus, config: Config, nowMs: number) {
  const [present, paused, ledger, queue, repos, troubles, signals, deadCount, dead] = await Promise.all([
    presentServices(bus),
    isPaused(bus),
    readLedger(bus),
    queueCounts(bus, config),
    Promise.all(config.repos.map(({ name }) => repoStatus(bus, name))),
    openTroubles(bus),
    filterProgress(bus, nowMs),
    countDeadLetters(bus),
    latestDeadLetters(bus, DEAD_LETTERS_SHOWN),
  ]);
  return {
    v: 1,
    mode: config.mode,
    paused,
    services: servicesOf(present, config),
    missing_services: SERVICE_NAMES.filter((name) => !present.some(({ service }) => service === name)),
    repos,
    queue,
    spend: {
      day: localDay(nowMs, config.timezone),
      spent: spentFrom(ledger, DAILY_ACCOUNT, nowMs),
      reserved: reservedFrom(ledger, DAILY_ACCOUNT),
      limit: { tokens: config.limits.dailyTokens, usd: config.limits.dailyUsd ?? null },
    },
    providers: await Promise.all(config.providers.map((provider) => providerStatus(bus, provider, ledger, nowMs))),
    troubles,
    signals: { held: signals.held, undecided: Math.max(0, signals.undecided) },
    dead_letters: {
      count: deadCount,
      latest: dead.map(({ at, consumer, subject, reason }) => ({ at, consumer, subject, reason })),
    },
  };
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

async function queueCounts(bus: Bus, config: Config) {
  const entries = await readQueue(bus);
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

async function repoStatus(bus: Bus, name: string) {
  const { head, report, streaks } = await getRepoState(bus, name);
  return {
    name,
    head,
    checks: streaks.map((streak) => ({ name: streak.name, outcome: streak.outcome })),
    unreachable: report?.outcome === "unreachable" ? report.reason : null,
  };
}

async function providerStatus(
  bus: Bus,
  { name, billing, tokenLimit, models }: ProviderConfig,
  ledger: Ledger,
  nowMs: number,
) {
  const block = await providerBlock(bus, name, nowMs, models[0]);
  const state: "ready" | "cooling" | "paused" = block ? (block.until_ms === null ? "paused" : "cooling") : "ready";
  const used = spentFrom(ledger, quotaAccount(name), nowMs).tokens;
  return {
    name,
    billing,
    state,
    reason: block?.reason ?? null,
    until: block?.until_ms ? isoTime(block.until_ms) : null,
    quota: billing === "subscription" ? { used, limit: tokenLimit ?? 0 } : null,
  };
}
