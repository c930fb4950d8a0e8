import type { ProviderConfig } from "#shared/config/config.js";
import type { ProviderFailure } from "#shared/model/failure.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { clearTrouble, raiseTrouble } from "#shared/store/notices.js";
import { providerBlock, recordFailure } from "#shared/store/providers.js";
import type { Parking, Run, StepEnd } from "./run.js";

/** With a pause that starts at a second and doubles, an outage is told after about a quarter of a minute. */
const SETBACKS_BEFORE_TROUBLE = 4;

const outageKey = (provider: ProviderConfig) => `provider-outage:${provider.name}`;

/** How a task must wait, if any service has found the provider cooling down or paused. */
export async function waitForProvider(context: ActorContext, provider: ProviderConfig): Promise<Parking | undefined> {
  const block = await providerBlock(context.bus, provider.name, context.clock.now());
  return block && { type: "park", waitingFor: "provider", reason: block.reason, wakeAtMs: block.until_ms ?? undefined };
}

/** Tells every service what a provider has answered, and gives what that means for the step. */
export async function afterFailure(run: Run, provider: ProviderConfig, raw: ProviderFailure): Promise<StepEnd> {
  const { bus, clock } = run.context;
  const failure = run.redact.value(raw);
  const reason = failure.message;
  if (failure.kind === "rejected") return { ended: "failed", reason };
  const nowMs = clock.now();
  await recordFailure(bus, provider, failure, nowMs);
  const isOutage = failure.kind === "unavailable";
  if (isOutage && run.held.task.setbacks >= SETBACKS_BEFORE_TROUBLE) {
    const body = `${reason} Its tasks wait, and try again after a growing pause.`;
    await raiseTrouble(bus, outageKey(provider), { title: `Provider ${provider.name} is unavailable`, body }, nowMs);
  }
  const waitMs = "retryAfterMs" in failure ? failure.retryAfterMs : undefined;
  const wakeAtMs = waitMs === undefined ? undefined : nowMs + waitMs;
  return { ended: "parked", parking: { type: "park", waitingFor: "provider", reason, wakeAtMs, isOutage } };
}

export function clearOutage({ bus }: ActorContext, provider: ProviderConfig): Promise<void> {
  return clearTrouble(bus, outageKey(provider));
}
