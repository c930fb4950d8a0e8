import { z } from "zod";
import { hashOf } from "#shared/base/hash.js";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";
import type { ProviderConfig } from "#shared/config/config.js";
import type { ProviderFailure } from "#shared/model/failure.js";
import { clearTrouble, raiseTrouble } from "./notices.js";

/** Why no service may send a provider anything. */
const blockSchema = z.object({
  v: z.literal(1),
  reason: z.string(),
  /** Null for a pause, which lasts until the provider's config or key changes, or until `resume`. */
  until_ms: z.number().nullable(),
  fingerprint: z.string(),
});
export type ProviderBlock = z.infer<typeof blockSchema>;

const troubleKey = (provider: string) => `provider ${provider}`;

const blockStore = recordStore("providers", blockSchema);

function fingerprintOf(provider: ProviderConfig): string {
  const key = provider.apiKeyEnv && process.env[provider.apiKeyEnv];
  return hashOf([provider, key], 16);
}

export async function providerBlock(bus: Bus, provider: string, nowMs: number): Promise<ProviderBlock | undefined> {
  const block = await blockStore(bus).get(provider);
  return block && (block.until_ms === null || nowMs < block.until_ms) ? block : undefined;
}

/** Cools a provider after a 429, and pauses it, with one notification, after a refused key. */
export async function recordFailure(bus: Bus, provider: ProviderConfig, failure: ProviderFailure, nowMs: number) {
  if (failure.kind !== "rate_limited" && failure.kind !== "unauthorized") return;
  const until_ms = failure.kind === "rate_limited" ? nowMs + failure.retryAfterMs : null;
  const block: ProviderBlock = { v: 1, reason: failure.message, until_ms, fingerprint: fingerprintOf(provider) };
  const endOf = (each: ProviderBlock) => each.until_ms ?? Number.POSITIVE_INFINITY;
  await blockStore(bus).update(provider.name, (current) =>
    current && endOf(current) >= endOf(block) ? current : block,
  );
  if (until_ms !== null) return;
  const body = `${failure.message} It stays paused until its config or key changes, or until \`nightkeep resume\`.`;
  await raiseTrouble(bus, troubleKey(provider.name), { title: `Provider ${provider.name} is paused`, body }, nowMs);
}

/** Lifts the blocks of providers whose config or key differs in this process. Only for a service that has the keys. */
export async function unblockChanged(bus: Bus, providers: ProviderConfig[]): Promise<void> {
  for (const provider of providers) {
    const isSame = (block?: ProviderBlock) => block?.fingerprint === fingerprintOf(provider);
    const left = await blockStore(bus).update(provider.name, (block) => (isSame(block) ? block : undefined));
    if (!left) await clearTrouble(bus, troubleKey(provider.name));
  }
}

/** Lifts every pause, and gives the providers' names. A cool-down is the provider's own wish, so it stays. */
export async function unpauseProviders(bus: Bus): Promise<string[]> {
  const paused = [...(await blockStore(bus).all())]
    .filter(([, block]) => block.until_ms === null)
    .map(([name]) => name);
  for (const name of paused) {
    await blockStore(bus).delete(name);
    await clearTrouble(bus, troubleKey(name));
  }
  return paused;
}
