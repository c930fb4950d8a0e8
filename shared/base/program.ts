import { spawn } from "node:child_process";
import { once } from "node:events";
import { messageOf, Problem } from "./problem.js";

export interface ProgramOptions {
  cwd?: string;
  /** Added to PATH and a fixed locale. Nothing else is inherited. */
  env?: NodeJS.ProcessEnv;
  input?: string | Uint8Array;
  timeoutMs?: number;
  maxBytes?: number;
  signal?: AbortSignal;
}

export interface ProgramResult {
  /** Undefined when the program was ended. */
  exitCode: number | undefined;
  stdout: Buffer;
  stderr: string;
  /** Output was cut at `maxBytes`. */
  overflowed: boolean;
}

const TIMEOUT_MS = 600_000;
const KILL_GRACE_MS = 1000;
const MAX_BYTES = 128 * 2 ** 20;
const MAX_STDERR_CHARS = 2000;

/** `npm start` puts the project's own programs on PATH, and a relative entry would find a worktree's. */
export function hostPath(): string {
  const entries = (process.env.PATH ?? "/usr/bin:/bin").split(":");
  return entries.filter((entry) => entry.startsWith("/") && !entry.includes("/node_modules/")).join(":");
}

function launchOf(options: ProgramOptions) {
  return { cwd: options.cwd ?? "/", env: { ...options.env, PATH: hostPath(), LC_ALL: "C" } };
}

const notInstalled = (file: string) => new Problem(`${file} is not installed.`, "Install it and put it on PATH.");
const lastWords = (stderr: Buffer) => stderr.toString().trim().slice(-MAX_STDERR_CHARS);

/**
 * Runs a trusted program on the host, bounded in time and output. A failure is a result. A task runs dozens of these
 * for a few milliseconds each, and execa would add as much again.
 */
export async function tryProgram(file: string, args: string[], options: ProgramOptions = {}): Promise<ProgramResult> {
  const { input, signal, timeoutMs = TIMEOUT_MS, maxBytes = MAX_BYTES } = options;
  const child = spawn(file, args, { ...launchOf(options), stdio: [input === undefined ? "ignore" : "pipe"] });
  const timers = [setTimeout(stop, timeoutMs)];
  const chunks: Buffer[] = [];
  let bytes = 0;
  let stderr = Buffer.alloc(0);
  let wasStopped = false;
  function stop(): void {
    if (wasStopped) return;
    wasStopped = true;
    // One that could not start has no pid, and the signal would go to this process's own group.
    if (child.pid === undefined) return;
    child.kill();
    timers.push(setTimeout(() => child.kill("SIGKILL"), KILL_GRACE_MS));
  }

  // A program need not read its input.
  child.stdin?.on("error", () => {}).end(input);
  child.stdout?.on("data", (chunk: Buffer) => {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes <= maxBytes) return;
    child.stdout?.destroy();
    stop();
  });
  child.stderr?.on("data", (chunk: Buffer) => {
    stderr = Buffer.concat([stderr, chunk]).subarray(-4 * MAX_STDERR_CHARS);
  });
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);
  try {
    await once(child, "close");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") throw notInstalled(file);
    return { exitCode: undefined, stdout: Buffer.alloc(0), stderr: messageOf(error), overflowed: false };
  } finally {
    for (const timer of timers) clearTimeout(timer);
    signal?.removeEventListener("abort", stop);
  }
  return {
    exitCode: bytes > maxBytes ? undefined : (child.exitCode ?? undefined),
    stdout: Buffer.concat(chunks, Math.min(bytes, maxBytes)),
    stderr: lastWords(stderr),
    overflowed: bytes > maxBytes,
  };
}

/** As `tryProgram`, for one that reaches a remote through helpers of the user's choosing, and takes no input. */
export async function tryRemoteProgram(
  file: string,
  args: string[],
  options: Omit<ProgramOptions, "input">,
): Promise<ProgramResult> {
  const { execa } = await import("execa");
  const result = await execa(file, args, {
    ...launchOf(options),
    extendEnv: false,
    stdin: "ignore",
    encoding: "buffer",
    stripFinalNewline: false,
    timeout: options.timeoutMs ?? TIMEOUT_MS,
    maxBuffer: options.maxBytes ?? MAX_BYTES,
    cancelSignal: options.signal,
    forceKillAfterDelay: KILL_GRACE_MS,
    reject: false,
  });
  if (result.code === "ENOENT") throw notInstalled(file);
  const bytes = (data: Uint8Array = new Uint8Array()) => Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  return {
    exitCode: result.isMaxBuffer ? undefined : result.exitCode,
    stdout: bytes(result.stdout),
    stderr: lastWords(bytes(result.stderr)),
    overflowed: result.isMaxBuffer,
  };
}

/** The output of a program that must have succeeded. */
export function outputOf(name: string, result: ProgramResult): Buffer {
  if (result.exitCode === 0) return result.stdout;
  if (result.overflowed) throw new Problem(`${name} gave more output than Nightkeep reads.`, "Make a smaller change.");
  if (/No space left on device|quota exceeded/i.test(result.stderr))
    throw new Problem("The disk that holds the data folder is full.", "Free some space, or move NIGHTKEEP_DATA.");
  throw new Error(`${name} failed: ${result.stderr || "it was ended before it finished"}`);
}

export async function runProgram(file: string, args: string[], options?: ProgramOptions): Promise<Buffer> {
  return outputOf(file, await tryProgram(file, args, options));
}
