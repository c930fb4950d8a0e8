import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import { hashOf } from "#shared/base/hash.js";
import type { RepoConfig } from "#shared/config/config.js";
import type { CheckCommand } from "./run-check.js";

export interface ResultCache {
  get(key: string): Promise<Uint8Array | undefined>;
  put(key: string, bytes: Uint8Array): Promise<unknown>;
}

/** Raise it when a runner's tests get other names, since those of a stored base must compare with a candidate's. */
const NAMING = 2;
const MAX_STORED_BYTES = 128 * 2 ** 20;

/** 64 hex digits over all that decides a result. `compile` is part of it, since it runs before every check. */
export function resultKey(
  commit: string,
  { name, run }: CheckCommand,
  repo: RepoConfig,
  surroundings: unknown,
): string {
  const { setup, setupHosts, services, checks, cache, timeoutMs } = repo;
  return hashOf([
    commit,
    name,
    run,
    checks.compile?.run,
    setup,
    setupHosts,
    services,
    cache,
    timeoutMs,
    surroundings,
    NAMING,
  ]);
}

/** A record that cannot be read only costs a run. */
export function storedResults<T>(cache: ResultCache, schema: z.ZodType<T>) {
  const storedSchema = z.object({ v: z.literal(1), run: schema });
  return {
    async get(key: string): Promise<T | undefined> {
      const bytes = await cache.get(key);
      if (!bytes) return undefined;
      try {
        return storedSchema.parse(JSON.parse(gunzipSync(bytes, { maxOutputLength: MAX_STORED_BYTES }).toString())).run;
      } catch {
        return undefined;
      }
    },
    put: (key: string, run: T) => cache.put(key, gzipSync(JSON.stringify({ v: 1, run }))),
  };
}
