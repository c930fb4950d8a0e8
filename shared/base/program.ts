import { DISK_FULL, DISK_REMEDY, NO_SPACE } from "./disk.js";
import { Problem } from "./problem.js";

export interface ProgramOptions {
  cwd?: string;
  /** A program and its arguments that start this one, such as `nsenter`. */
  under?: string[];
  /** Added to PATH and a fixed locale. Nothing else is inherited. */
  env?: NodeJS.ProcessEnv;
  input?: string | Uint8Array;
  timeoutMs?: number;
  maxBytes?: number;
  /** How much of the end of standard error is kept. */
  maxStderrChars?: number;
  signal?: AbortSignal;
  /** The kernel ends it with this thread, so no handlers need be set up for that. */
  diesWithThread?: boolean;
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

/** Runs a trusted program on the host, bounded in time and output. A failure is a result. */
export async function tryProgram(file: string, args: string[], options: ProgramOptions = {}): Promise<ProgramResult> {
  // Loaded here, so that a thread which starts no program does not hold it.
  const { execa } = await import("execa");
  const [first = file, ...rest] = [...(options.under ?? []), file, ...args];
  const result = await execa(first, rest, {
    cwd: options.cwd ?? "/",
    env: { ...options.env, PATH: hostPath(), LC_ALL: "C" },
    extendEnv: false,
    ...(options.input === undefined ? { stdin: "ignore" } : { input: options.input }),
    encoding: "buffer",
    stripFinalNewline: false,
    timeout: options.timeoutMs ?? TIMEOUT_MS,
    maxBuffer: { stdout: options.maxBytes ?? MAX_BYTES, stderr: MAX_BYTES },
    // Until a failed start is noticed the child has no pid, and ending it would signal this process's own group.
    cancelSignal: options.signal?.aborted ? AbortSignal.timeout(0) : options.signal,
    forceKillAfterDelay: KILL_GRACE_MS,
    cleanup: !options.diesWithThread,
    reject: false,
  });
  if (result.code === "ENOENT") throw new Problem(`${first} is not installed.`, "Install it and put it on PATH.");
  const bytes = (data: Uint8Array = new Uint8Array()) => Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  return {
    exitCode: result.isMaxBuffer ? undefined : result.exitCode,
    stdout: bytes(result.stdout),
    stderr: (bytes(result.stderr).toString().trim() || String(result.code ?? "")).slice(
      -(options.maxStderrChars ?? MAX_STDERR_CHARS),
    ),
    overflowed: result.isMaxBuffer,
  };
}

/** The output of a program that must have succeeded. */
export function outputOf(name: string, result: ProgramResult): Buffer {
  if (result.exitCode === 0) return result.stdout;
  if (result.overflowed) throw new Problem(`${name} gave more output than Nightkeep reads.`, "Make a smaller change.");
  if (NO_SPACE.test(result.stderr)) throw new Problem(DISK_FULL, DISK_REMEDY);
  throw new Error(`${name} failed: ${result.stderr || "it was ended before it finished"}`);
}

export async function runProgram(file: string, args: string[], options?: ProgramOptions): Promise<Buffer> {
  return outputOf(file, await tryProgram(file, args, options));
}
