import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { SimpleGit } from "simple-git";
import { hostPath, outputOf, type ProgramOptions, type ProgramResult, tryProgram } from "#shared/base/program.js";

/** All that local operations need of a mirror. It is plain data, so it crosses threads. */
export interface GitStore {
  gitDir: string;
}

/** Local operations read no config but the mirror's, so the user's filters, diff drivers and aliases do not exist. */
export const ISOLATED_ENV = {
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_ATTR_NOSYSTEM: "1",
  GIT_NO_REPLACE_OBJECTS: "1",
  GIT_LITERAL_PATHSPECS: "1",
};

/** Git starts the workers only for a hundred files or more. */
export const PARALLEL_CHECKOUT = {
  GIT_CONFIG_COUNT: "1",
  GIT_CONFIG_KEY_0: "checkout.workers",
  GIT_CONFIG_VALUE_0: "4",
};

/**
 * For the ordinary commands, which take no input and print a little text. With no HOME, git reads none of the user's
 * config. It is loaded here, so that a thread which runs none of them does not hold it.
 */
export async function gitIn(folder: string, env: Record<string, string> = {}): Promise<SimpleGit> {
  const { simpleGit } = await import("simple-git");
  const options = { baseDir: folder, timeout: { block: 120_000 }, allowEnvironment: Object.keys(env) };
  return simpleGit(options).env({ ...env, PATH: hostPath(), LC_ALL: "C" });
}

/** For plumbing, which needs what `gitIn` lacks: input, bytes, a bound on output, exit codes or a private index. */
export function tryGit({ gitDir }: GitStore, args: string[], options: ProgramOptions = {}): Promise<ProgramResult> {
  return tryProgram("git", args, { ...options, env: { ...ISOLATED_ENV, GIT_DIR: gitDir, ...options.env } });
}

export async function git(store: GitStore, args: string[], options?: ProgramOptions): Promise<Buffer> {
  return outputOf(`git ${args[0]}`, await tryGit(store, args, options));
}

export async function gitLine(store: GitStore, args: string[], options?: ProgramOptions): Promise<string> {
  return (await git(store, args, options)).toString().trim();
}

/** Splits `-z` output. With "latin1", names that are not UTF-8 keep their bytes. */
export function records(output: Buffer, encoding: "utf8" | "latin1" = "utf8"): string[] {
  return output.toString(encoding).split("\0").slice(0, -1);
}

/** A path as `records(..., "latin1")` gives it. */
export function latin1(path: string): string {
  return Buffer.from(path).toString("latin1");
}

/** The reverse of `latin1`. A name that is not UTF-8 loses bytes. */
export function fromLatin1(path: string): string {
  return Buffer.from(path, "latin1").toString();
}

/** The reverse of `records(..., "latin1")`. */
export function recordBytes(items: string[]): Buffer {
  return Buffer.from(items.map((item) => `${item}\0`).join(""), "latin1");
}

/** Commit ids come from records and messages, and go into arguments and file names. */
export function objectId(id: string): string {
  if (!/^[0-9a-f]{40}$/.test(id)) throw new Error(`Not a full commit id: ${JSON.stringify(id)}`);
  return id;
}

/** Lends an index of its own that holds `commit`, so that concurrent users of a mirror share no lock. */
export async function withIndexOf<T>(store: GitStore, commit: string, work: (env: NodeJS.ProcessEnv) => Promise<T>) {
  const env = { GIT_INDEX_FILE: join(store.gitDir, "scratch", randomUUID()) };
  try {
    await git(store, ["read-tree", objectId(commit)], { env });
    return await work(env);
  } finally {
    await rm(env.GIT_INDEX_FILE, { force: true });
  }
}
