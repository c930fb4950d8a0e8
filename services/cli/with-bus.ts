import { type Bus, connectBus } from "#shared/bus/connect.js";
import { requireNatsSettings } from "#shared/runtime/nats-settings.js";
import { findNats } from "./stack/find-nats.js";

/** Looking needs no config, but streams that this command is the first to need must get the right replicas. */
async function configuredReplicas(): Promise<number> {
  if (!process.env.NATS_URL) return 1;
  const { configIfAny } = await import("#shared/runtime/service-settings.js");
  return configIfAny()?.nats.replicas ?? 1;
}

/** Runs `work` with a connection. With no `NATS_URL` and no `up` running, the stored data gets a server meanwhile. */
export async function withBus<T>(
  work: (bus: Bus, env: NodeJS.ProcessEnv) => Promise<T>,
  given: NodeJS.ProcessEnv = process.env,
): Promise<T> {
  const replicas = await configuredReplicas();
  const { env, local } = await findNats(given);
  try {
    const bus = await connectBus({ ...requireNatsSettings(env), replicas, name: "cli", wait: false });
    return await work(bus, env).finally(() => bus.close());
  } finally {
    await local?.leave();
  }
}
