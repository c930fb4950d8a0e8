import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { saysDiskIsFull } from "#shared/base/disk.js";
import { Problem } from "#shared/base/problem.js";
import type { Config } from "#shared/config/config.js";
import { configPath, loadConfig, parseConfig, readConfigText } from "#shared/config/load.js";
import { SERVICE_NAMES, type ServiceName } from "#shared/domain/service-names.js";

/** Hands the config to a service. With `text`, it reads a copy of that, and the file may be in any state. */
export function configVariables(path: string, text: string | undefined, folder: string): NodeJS.ProcessEnv {
  if (text === undefined) return { NIGHTKEEP_CONFIG: path };
  const copy = join(folder, "config-in-use.toml");
  try {
    writeFileSync(copy, text, { mode: 0o600 });
    return { NIGHTKEEP_CONFIG: path, NIGHTKEEP_CONFIG_IN_USE: copy };
  } catch (error) {
    // The services must start on a full disk too, since they are what makes room.
    if (!saysDiskIsFull(error)) throw error;
    return { NIGHTKEEP_CONFIG: path };
  }
}

/** A folder does not count: Docker makes one where the file that it was told to mount is missing. */
export function configIfAny(): Config | undefined {
  const copy = process.env.NIGHTKEEP_CONFIG_IN_USE;
  if (copy) return parseConfig(readConfigText(copy), configPath());
  return statSync(configPath(), { throwIfNoEntry: false })?.isDirectory() === false ? loadConfig() : undefined;
}

export function httpAddress(service: ServiceName, config: Config, env: NodeJS.ProcessEnv = process.env) {
  const host = env.NIGHTKEEP_HTTP_HOST || config.http.host;
  const override = env.NIGHTKEEP_HTTP_PORT?.trim();
  if (!override) return { host, port: config.http.port + SERVICE_NAMES.indexOf(service) };
  if (/^\d+$/.test(override) && Number(override) <= 65_535) return { host, port: Number(override) };
  throw new Problem(
    `NIGHTKEEP_HTTP_PORT is "${override}".`,
    "Set it to a port from 1 to 65535, or to 0 for a free one.",
  );
}
