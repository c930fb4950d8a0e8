import { Problem } from "#shared/base/problem.js";
import { type NatsSettings, natsSettingsFrom } from "#shared/bus/connect.js";

export function requireNatsSettings(env: NodeJS.ProcessEnv): NatsSettings {
  const settings = natsSettingsFrom(env);
  if (settings) return settings;
  throw new Problem("NATS_URL is not set.", "Set it, or start services with `nightkeep up` or `nightkeep service`.");
}
