import { dataRoot } from "#shared/runtime/data-folder.js";
import type { LocalNats } from "./local-nats.js";

/** `NATS_URL` if it is set, and otherwise the data folder's own server, which the caller must `leave`. */
export async function findNats(
  env: NodeJS.ProcessEnv = process.env,
): Promise<{ env: NodeJS.ProcessEnv; local?: LocalNats }> {
  if (env.NATS_URL?.trim()) return { env };
  const { useLocalNats } = await import("./local-nats.js");
  const local = await useLocalNats(dataRoot(env), env);
  // Credentials meant for some other server must not be offered to this one.
  const others = Object.entries(env).filter(([name]) => !name.startsWith("NATS_"));
  return { env: { ...Object.fromEntries(others), ...local.variables }, local };
}
