import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { type Child, crashed, type Exit } from "#shared/actor/child.js";
import { deferred } from "#shared/base/deferred.js";
import { Problem } from "#shared/base/problem.js";
import { type LogRecord, parseLogLine } from "#shared/runtime/log-format.js";

export interface ServiceProcessOptions {
  service: string;
  argv: string[];
  env: NodeJS.ProcessEnv;
  onLog(record: LogRecord): void;
}

/** A service as a supervised child. It counts as started once it runs, so that all services load side by side. */
export function startServiceProcess({ service, argv, env, onLog }: ServiceProcessOptions): Child {
  // In a group of its own it does not get the terminal's Ctrl-C, so the supervisor can stop services in order.
  // The kernel kills it if this process dies without stopping it.
  const child = spawn("setpriv", ["--pdeathsig", "KILL", ...argv], {
    env,
    stdio: ["ignore", "pipe", "pipe"],
    detached: true,
  });
  const started = deferred();
  const exited = deferred<Exit>();
  let lastWords: LogRecord | undefined;
  let wasKilled = false;

  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on("line", (line) => {
      const record: LogRecord = { service, ...parseLogLine(line) };
      if (record.level === 60) lastWords = record;
      onLog(record);
    });
  }

  /** Also ends what the service had started, such as a git that hangs. */
  function killGroup(): void {
    try {
      if (child.pid) process.kill(-child.pid, "SIGKILL");
    } catch {
      // The group is empty already.
    }
  }

  function exitOf(code: number | null, signal: string | null): Exit {
    if (code === 0 || signal === "SIGTERM") return { reason: "normal" };
    if (wasKilled) return { reason: "killed" };
    if (lastWords?.event === "problem") return crashed(new Problem(`${service}: ${lastWords.msg}`));
    return crashed(new Error(`${service} ${signal ? `was ended by ${signal}` : `exited with code ${code}`}`));
  }

  child.on("spawn", started.resolve);
  child.on("error", (error) =>
    exited.resolve(crashed(new Problem(`Cannot run setpriv (${error.message}).`, "Install util-linux."))),
  );
  child.on("exit", killGroup);
  child.on("close", (code, signal) => exited.resolve(exitOf(code, signal)));
  return {
    started: started.promise,
    exited: exited.promise,
    askToStop: () => void child.kill("SIGTERM"),
    kill() {
      wasKilled = true;
      killGroup();
    },
  };
}
