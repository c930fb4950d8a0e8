import { createHash } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import type { RepoConfig } from "#shared/config/config.js";
import { type CheckCommand, type CheckRun, checkRunSchema } from "./run-check.js";

export interface ResultCache {
  get(key: string): Promise<Uint8Array | undefined>;
  put(key: string, bytes: Uint8Array): Promise<unknown>;
}

const storedSchema = z.object({ v: z.literal(1), run: checkRunSchema });
const MAX_STORED_BYTES = 128 * 2 ** 20;

/** 64 hex digits over all that decides a result. `compile` is part of it, since it runs before every check. */
export function resultKey(commit: string, { name, run }: CheckCommand, repo: RepoConfig, machine: unknown): string {
  const { setup, checks, cache, timeoutMs } = repo;
  const parts = [commit, name, run, checks.compile?.run, setup, cache, timeoutMs, machine];
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex");
}

/** A record that cannot be read only costs a run. */
export async function loadResult(cache: ResultCache, key: string): Promise<CheckRun | undefined> {
  const bytes = await cache.get(key);
  if (!bytes) return undefined;
  try {
    return storedSchema.parse(JSON.parse(gunzipSync(bytes, { maxOutputLength: MAX_STORED_BYTES }).toString())).run;
  } catch {
    return undefined;
  }
}

export async function storeResult(cache: ResultCache, key: string, run: CheckRun): Promise<void> {
  if (run.outcome !== "error") await cache.put(key, gzipSync(JSON.stringify({ v: 1, run })));
}
