import type { ForgeConfig } from "#shared/config/config.js";
import type { Forge } from "./forge.js";
/** The code that talks to a forge is loaded only here, so a service whose repos have none never holds it. */
export async function openForge(config: ForgeConfig, signal: AbortSignal): Promise<Forge> {
  return config.kind === "github"
    ? (await import("./github.js")).github(config, signal)
    : (await import("./gitea.js")).gitea(config, signal);
}
