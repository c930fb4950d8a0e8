import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync } from "node:fs";
import { DISK_FULL } from "#shared/base/disk.js";
import { messageOf } from "#shared/base/problem.js";
import { passedSecrets } from "./environment.js";
import { coversFrom } from "./inherited-descriptors.js";
import { type Command, INFO_FD, invocationOf, STARTED_FD } from "./invocation.js";
import { watchRoom } from "./lacked-room.js";
import { borrowPipe, type Pipe } from "./pipe.js";
import { type Ending, LIMITS, limitBehind, type SandboxResult } from "./result.js";
import { hasServiceFailed } from "./services.js";
import { watchLimits } from "./watchdog.js";
import { layoutOf, type Workspace } from "./workspace-layout.js";

export { describeEnd, type SandboxResult } from "./result.js";

export interface SandboxRequest extends Command {
  timeoutMs: number;
  stdin?: string | Uint8Array | undefined;
  /** Gets all output as it comes. With `pass_env` secrets in play it gets it once, at the end, with them masked. */
  onOutput?: ((text: string) => void) | undefined;
  signal?: AbortSignal | undefined;
}

type SandboxEnd = Omit<SandboxResult, "durationMs">;

const KEPT_AT_LIMIT = 32 * 1024;
const MAX_TIMER_MS = 2 ** 31 - 1;
/** How long bubblewrap gets to report its first process before it is killed itself. */
const KILL_GRACE_MS = 1000;

/** Runs one command in bubblewrap. It never rejects, and when it resolves no process of the command is left. */
export async function runSandboxed(workspace: Workspace, request: SandboxRequest): Promise<SandboxResult> {
  const startedAt = performance.now();
  const secrets = request.tier === "external" ? passedSecrets(workspace.confinement.passEnv) : [];
  const lackedRoom = watchRoom(workspace);
  const ran = await run(workspace, secrets.length > 0 ? { ...request, onOutput: undefined } : request).catch(
    (error): SandboxEnd => ({ ended: "sandbox_error", exitCode: null, output: messageOf(error) }),
  );
  const isOutage = ran.exitCode !== 0 && ran.ended !== "aborted" && (await lackedRoom(ran));
  const outcome: SandboxEnd = isOutage ? { ended: "sandbox_error", exitCode: null, output: DISK_FULL } : ran;
  const output = secrets.reduce((text, secret) => text.replaceAll(secret, "[secret]"), outcome.output);
  if (secrets.length > 0) request.onOutput?.(output);
  return { ...outcome, output, durationMs: Math.round(performance.now() - startedAt) };
}

async function run(workspace: Workspace, request: SandboxRequest): Promise<SandboxEnd> {
  const { program, args, env } = await invocationOf(workspace, request);
  const pipe = await borrowPipe(layoutOf(workspace.root).pipes);
  try {
    let child: ChildProcess;
    try {
      if (request.signal?.aborted) return { ended: "aborted", exitCode: null, output: "" };
      const stdin = request.stdin === undefined ? "ignore" : "pipe";
      // Detached, so that Ctrl-C reaches Nightkeep alone and does not pass for the command's own failure.
      child = spawn(program, args, {
        cwd: "/",
        env,
        detached: true,
        stdio: [stdin, pipe.writeFd, pipe.writeFd, "pipe", "pipe", ...coversFrom(STARTED_FD + 1)],
      });
    } finally {
      closeSync(pipe.writeFd);
    }
    // A command need not read its input.
    child.stdin?.on("error", () => {}).end(request.stdin);
    return await supervise(child, pipe, workspace, request);
  } finally {
    pipe.release();
  }
}

async function supervise(
  child: ChildProcess,
  pipe: Pipe,
  workspace: Workspace,
  request: SandboxRequest,
): Promise<SandboxEnd> {
  let initPid: number | undefined;
  let started = false;
  let stoppedFor: Ending | undefined;
  let output = "";
  let stopWatching: (() => void) | undefined;
  const timers = [setTimeout(() => stop("timeout"), Math.min(request.timeoutMs, MAX_TIMER_MS))];

  function stop(reason: Ending): void {
    if (!stoppedFor) timers.push(setTimeout(() => child.kill("SIGKILL"), KILL_GRACE_MS));
    stoppedFor ??= reason;
    advance();
  }

  /** Killing process 1, not bubblewrap, lets bubblewrap reap it and exit only when all of the sandbox is gone. */
  function advance(): void {
    if (initPid === undefined || child.exitCode !== null || child.signalCode !== null) return;
    if (stoppedFor) killIfAlive(initPid);
    else if (started) stopWatching ??= watchLimits(initPid, workspace.confinement.memoryBytes, workspace.root, stop);
  }

  let info = "";
  child.stdio[INFO_FD]?.on("data", (chunk) => {
    info += chunk;
    initPid = Number(/"child-pid": *(\d+)\D/.exec(info)?.[1]) || undefined;
    advance();
  });
  child.stdio[STARTED_FD]?.on("data", () => {
    started = true;
    advance();
  });
  pipe.reader.setEncoding("utf8").on("data", (text: string) => {
    if (pipe.reader.bytesRead > LIMITS.outputBytes) return stop("output_limit");
    output += text;
    request.onOutput?.(text);
  });
  const abort = () => stop("aborted");
  request.signal?.addEventListener("abort", abort);

  try {
    await Promise.all([once(child, "close"), once(pipe.reader, "end")]);
  } finally {
    for (const timer of timers) clearTimeout(timer);
    stopWatching?.();
    request.signal?.removeEventListener("abort", abort);
  }
  if (stoppedFor === "output_limit") output = `${output.slice(0, KEPT_AT_LIMIT)}\n[…]\n${output.slice(-KEPT_AT_LIMIT)}`;
  if (stoppedFor) return { ended: stoppedFor, exitCode: null, output };
  if (child.exitCode === null) output += `\nbubblewrap was ended from outside by ${child.signalCode}`;
  if (!started || child.exitCode === null) return { ended: "sandbox_error", exitCode: null, output };
  if (request.services && hasServiceFailed(child.exitCode, output))
    return { ended: "service_failed", exitCode: null, output };
  const limit = limitBehind(child.exitCode, output);
  return { ended: limit ?? "exit", exitCode: limit ? null : child.exitCode, output };
}

function killIfAlive(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch {
    // It has ended by itself.
  }
}
