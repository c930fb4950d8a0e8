import type { Bus } from "#shared/bus/connect.js";
import type { ProviderConfig } from "#shared/config/config.js";
import { type Ledger, quotaAccount, spentFrom } from "#shared/domain/ledger.js";
import { isoTime } from "#shared/domain/task/task.js";
import type { Trouble } from "#shared/store/notices.js";
import { blocksOf, lastOutage } from "#shared/store/providers.js";

interface Condition {
  /** `failing`: it may be asked, but it has not replied since it last failed. */
  state: "ready" | "cooling" | "paused" | "failing";
  reason: string | null;
  until: string | null;
}

/** A waiting task asks again well within this. After it, one failure says nothing about the provider any more. */
const OUTAGE_COUNTS_MS = 3_600_000;

/** The executor raises it after several failures, and clears it only when an agent has finished its work. */
const outageTrouble = (provider: string) => `provider-outage:${provider}`;

/** `isTold`: an open trouble says what is wrong with it. `outdated`: the keys of troubles that a reply has disproved. */
export async function readProvider(
  bus: Bus,
  { name, billing, tokenLimit }: ProviderConfig,
  { ledger, troubles, nowMs }: { ledger: Ledger; troubles: Map<string, Trouble>; nowMs: number },
) {
  const [blocks, outage] = await Promise.all([blocksOf(bus, name, nowMs), lastOutage(bus, name)]);
  const outdated = outage?.is_over ? [outageTrouble(name)] : [];
  const keys = [...blocks.map(({ trouble }) => trouble), outageTrouble(name)].filter((key) => !outdated.includes(key));
  const [trouble] = keys.flatMap((key) => troubles.get(key) ?? []);

  function condition(): Condition {
    const holding = blocks.filter(({ holds }) => holds);
    const block = holding.find(({ until_ms }) => until_ms === null) ?? holding[0];
    if (block) {
      const reason = block.only ? `Only its model ${block.only.model}: ${block.reason}` : block.reason;
      if (block.until_ms === null) return { state: "paused", reason, until: null };
      return { state: "cooling", reason, until: isoTime(block.until_ms) };
    }
    const isOut = outage && !outage.is_over && nowMs - outage.at_ms < OUTAGE_COUNTS_MS;
    const reason = isOut ? outage.reason : (trouble?.body ?? null);
    return { state: reason === null ? "ready" : "failing", reason, until: null };
  }

  const used = spentFrom(ledger, quotaAccount(name), nowMs).tokens;
  const quota = billing === "subscription" ? { used, limit: tokenLimit ?? 0 } : null;
  return { status: { name, billing, ...condition(), quota }, isTold: trouble !== undefined, outdated };
}

export type ProviderReading = Awaited<ReturnType<typeof readProvider>>;
