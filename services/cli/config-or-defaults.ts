import type { Config } from "#shared/config/config.js";
import { emptyConfig } from "#shared/config/load.js";
import { configIfAny } from "#shared/runtime/service-settings.js";

/** Looking at tasks, and answering them, works from any folder: with no config file, the defaults stand in. */
export function configOrDefaults(): Config {
  return configIfAny() ?? emptyConfig();
}
