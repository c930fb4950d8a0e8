import { type Bus, connectBus, requireNatsSettings } from "#shared/bus/connect.js";
import type { Config } from "#shared/config/config.js";
import { emptyConfig } from "#shared/config/load.js";
import { configIfAny } from "#shared/runtime/service-settings.js";
import { findNats } from "./stack/find-nats.js";

/** Runs `work` with a connection. With no `NATS_URL` and no `up` running, the stored data gets a server meanwhile. */
export async function withBus<T>(
  work: (bus: Bus, env: NodeJS.ProcessEnv) => Promise<T>,
  given: NodeJS.ProcessEnv = process.env,
): Promise<T> {
  // Looking needs no config, but streams that this command is the first to need must get the right replicas.
  const replicas = (process.env.NATS_URL && configIfAny()?.nats.replicas) || 1;
  const { env, local } = await findNats(given);
  try {
    const bus = await connectBus({ ...requireNatsSettings(env), replicas, name: "cli", wait: false });
    return await work(bus, env).finally(() => bus.close());
  } finally {
    await local?.leave();
  }
}

/** Looking at tasks, and answering them, works from any folder: with no config file, the defaults stand in. */
export function configOrDefaults(): Config {
  return configIfAny() ?? emptyConfig();
}
