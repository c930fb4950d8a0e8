import { z } from "zod";
import { hashOf } from "#shared/base/hash.js";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";
import type { ProviderConfig } from "#shared/config/config.js";
import type { ProviderFailure } from "#shared/model/failure.js";
import { clearTrouble, raiseTrouble } from "./notices.js";

/** Why no service may send a provider anything, or anything for one model. It is kept until the next reply. */
const blockSchema = z.object({
  v: z.literal(1),
  reason: z.string(),
  /** Null for a pause, which lasts until the provider's config or key changes, or until `resume`. */
  until_ms: z.number().nullable(),
  /** When a pause whose cause may pass ends by itself. */
  retry_at_ms: z.number().optional(),
  /** How many blocks have followed each other with no reply between them. */
  repeats: z.number().optional(),
  /** Set if it holds for this model alone. */
  only: z.object({ provider: z.string(), model: z.string() }).optional(),
  fingerprint: z.string(),
});
export type ProviderBlock = z.infer<typeof blockSchema>;

const FIRST_RETRY_MS = 15 * 60_000;
const LONGEST_RETRY_MS = 4 * 3_600_000;
/** A rate limit that outlasts this many of its own waits will not pass soon, whatever it says. */
const TRUSTED_RATE_LIMITS = 5;
const DISTRUSTED_WAIT_MS = 10_000;

/** A name holds no line break. */
const keyOf = (provider: string, model: string) => `${provider}\n${model}`;
const troubleKey = (key: string) => `provider ${key}`;
const endOf = (block: ProviderBlock) => block.until_ms ?? block.retry_at_ms ?? Number.POSITIVE_INFINITY;

const blockStore = recordStore("providers", blockSchema);

/** A provider's last outage. It holds nothing back, since each task has its own pause, and is kept only for people. */
const outageSchema = z.object({ v: z.literal(1), reason: z.string(), at_ms: z.number(), is_over: z.boolean() });
const outageStore = recordStore("provider_outages", outageSchema);

export function lastOutage(bus: Bus, provider: string) {
  return outageStore(bus).get(provider);
}

/** Blocks that have run out, with no reply since, are among them. */
export async function blocksOf(bus: Bus, provider: string, nowMs: number) {
  const own = [...(await blockStore(bus).all())].filter(([key, { only }]) => (only?.provider ?? key) === provider);
  return own.map(([key, block]) => ({ ...block, trouble: troubleKey(key), holds: nowMs < endOf(block) }));
}

function fingerprintOf(provider: ProviderConfig): string {
  const key = provider.apiKeyEnv && process.env[provider.apiKeyEnv];
  return hashOf([provider, key], 16);
}

/** What holds back the whole provider, or else its `model`. */
export async function providerBlock(bus: Bus, provider: string, nowMs: number, model?: string) {
  const keys = model === undefined ? [provider] : [provider, keyOf(provider, model)];
  const blocks = await Promise.all(keys.map((key) => blockStore(bus).get(key)));
  return blocks.find((block) => block && nowMs < endOf(block));
}

/** Cools a provider after a 429. Pauses it or the model, with one notification, after a fault that will last. */
export async function recordFailure(
  bus: Bus,
  provider: ProviderConfig,
  failure: ProviderFailure,
  nowMs: number,
  model = provider.models[0],
): Promise<void> {
  const { kind, message } = failure;
  if (kind === "unavailable")
    return outageStore(bus).put(provider.name, { v: 1, reason: message, at_ms: nowMs, is_over: false });
  if (kind !== "rate_limited" && kind !== "unauthorized" && kind !== "suspended") return;
  const only = kind === "suspended" && failure.only ? { provider: provider.name, model } : undefined;
  const key = only ? keyOf(provider.name, model) : provider.name;
  const growing = (firstMs: number, times: number) => Math.min(firstMs * 2 ** times, LONGEST_RETRY_MS);

  const stored = await blockStore(bus).update(key, (current) => {
    // Requests that were sent together fail together, and count once.
    const repeats = current ? (current.repeats ?? 0) + (nowMs < endOf(current) ? 0 : 1) : 0;
    const leastMs = repeats < TRUSTED_RATE_LIMITS ? 0 : growing(DISTRUSTED_WAIT_MS, repeats - TRUSTED_RATE_LIMITS);
    const block: ProviderBlock = {
      ...{ v: 1, reason: message, repeats, only, fingerprint: fingerprintOf(provider) },
      until_ms: kind === "rate_limited" ? nowMs + Math.max(failure.retryAfterMs, leastMs) : null,
      retry_at_ms: kind === "suspended" ? nowMs + growing(FIRST_RETRY_MS, repeats) : undefined,
    };
    return current && endOf(current) >= endOf(block) ? current : block;
  });
  if (kind === "rate_limited" && (stored.repeats ?? 0) < TRUSTED_RATE_LIMITS) return;

  const name = only ? `Model ${model} of provider ${provider.name}` : `Provider ${provider.name}`;
  const next = {
    rate_limited: "It has refused every request for some time, so it is now asked less often.",
    unauthorized: "It stays paused until its config or key changes, or until `nightkeep resume`.",
    suspended: "Its tasks wait. It is tried again every few hours at most, and at once after `nightkeep resume`.",
  }[kind];
  const title = `${name} ${kind === "rate_limited" ? "keeps limiting requests" : "is paused"}`;
  await raiseTrouble(bus, troubleKey(key), { title, body: `${message} ${next}` }, nowMs);
}

/** A reply shows that the cause of an earlier block has passed. */
export async function recordReply(bus: Bus, provider: string, model: string, nowMs: number): Promise<void> {
  for (const key of [provider, keyOf(provider, model)]) await liftIf(bus, key, (block) => endOf(block) <= nowMs);
  await outageStore(bus).update(provider, (last) => (last?.is_over === false ? { ...last, is_over: true } : last));
}

async function liftIf(bus: Bus, key: string, isOver: (block: ProviderBlock) => boolean): Promise<void> {
  if (!(await blockStore(bus).get(key))) return;
  const left = await blockStore(bus).update(key, (block) => (block && isOver(block) ? undefined : block));
  if (!left) await clearTrouble(bus, troubleKey(key));
}

/**
 * Lifts the blocks of providers whose config or key differs in this process. Those of single models all go, as an
 * agent's model or effort may have changed. Only for a service that has the keys.
 */
export async function unblockChanged(bus: Bus, providers: ProviderConfig[]): Promise<void> {
  for (const [key, { only }] of await blockStore(bus).all()) {
    const provider = providers.find(({ name }) => name === key);
    await liftIf(bus, key, (block) => !!only || (!!provider && block.fingerprint !== fingerprintOf(provider)));
  }
}

/** Lifts every pause, or one provider's, and gives the names. A cool-down is the provider's own wish, so it stays. */
export async function unpauseProviders(bus: Bus, name?: string): Promise<string[]> {
  const paused = [...(await blockStore(bus).all())].filter(
    ([key, { until_ms, only }]) => until_ms === null && (name === undefined || name === (only?.provider ?? key)),
  );
  for (const [key] of paused) await liftIf(bus, key, () => true);
  return [...new Set(paused.map(([key, { only }]) => only?.provider ?? key))];
}
