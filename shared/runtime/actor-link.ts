import type { ClockSource } from "#shared/base/clock.js";
import type { Config } from "#shared/config/config.js";
import type { ServiceName } from "#shared/domain/service-names.js";
import type { Sample } from "./metrics.js";

/** What a service's main thread gives each of its actors at start. */
export interface ActorArgs {
  service: ServiceName;
  actor: string;
  config: Config;
  clockSource: ClockSource;
  dataDir: string;
  cacheDir: string;
  /** Only for a service's first actor: it does what the process needs done once, so the main thread need not. */
  duties?: { instance: string; port: number; needsSandbox: boolean };
}

/** What an actor may ask of the main thread. */
export interface ActorHost {
  log(line: string): void;
  record(samples: Sample[]): void;
  forwardRequestsTo(port: number): void;
}

/** What the main thread may ask of an actor. */
export interface ActorApi {
  isConnected(): boolean;
}
