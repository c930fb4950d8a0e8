import { statSync } from "node:fs";
import { Problem } from "#shared/base/problem.js";
import type { Config } from "#shared/config/config.js";
import { configPath, loadConfig } from "#shared/config/load.js";
import { SERVICE_NAMES, type ServiceName } from "#shared/domain/service-names.js";

/** A folder does not count: Docker makes one where the file that it was told to mount is missing. */
export function configIfAny(): Config | undefined {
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
