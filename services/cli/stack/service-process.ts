import { execa } from "execa";
import { type Child, crashed, type Exit } from "#shared/actor/child.js";
import { Problem } from "#shared/base/problem.js";
import { type LogRecord, parseLogLine } from "#shared/runtime/log-format.js";

interface ServiceProcessOptions {
  service: string;
  argv: string[];
  env: NodeJS.ProcessEnv;
  onLog(record: LogRecord): void;
}

/** A service as a supervised child. It counts as started once it runs, so that all services load side by side. */
export function startServiceProcess({ service, argv, env, onLog }: ServiceProcessOptions): Child {
  let lastWords: LogRecord | undefined;
  let wasKilled = false;

  // biome-ignore lint/correctness/useYield: the lines end here
  function* readLog(line: unknown) {
    const record: LogRecord = { service, ...parseLogLine(String(line)) };
    if (record.level === 60) lastWords = record;
    onLog(record);
  }

  // In a group of its own it does not get the terminal's Ctrl-C, so the supervisor can stop services in order.
  // The kernel kills it if this process dies without stopping it.
  const child = execa("setpriv", ["--pdeathsig", "KILL", ...argv], {
    env,
    extendEnv: false,
    stdio: ["ignore", readLog, readLog],
    buffer: false,
    detached: true,
    reject: false,
    forceKillAfterDelay: false,
  });

  /** Also ends what the service had started, such as a git that hangs. */
  function killGroup(): void {
    try {
      if (child.pid) process.kill(-child.pid, "SIGKILL");
    } catch {
      // The group is empty already.
    }
  }

  function exitOf({ exitCode: code, signal, originalMessage }: Awaited<typeof child>): Exit {
    if (!child.pid) return crashed(new Problem(`Cannot run setpriv (${originalMessage}).`, "Install util-linux."));
    if (code === 0 || signal === "SIGTERM") return { reason: "normal" };
    if (wasKilled) return { reason: "killed" };
    if (lastWords?.event === "problem") return crashed(new Problem(`${service}: ${lastWords.msg}`));
    return crashed(new Error(`${service} ${signal ? `was ended by ${signal}` : `exited with code ${code}`}`));
  }

  child.on("exit", killGroup);
  return {
    started: new Promise((resolve) => child.once("spawn", resolve)),
    exited: child.then(exitOf),
    askToStop: () => void child.kill("SIGTERM"),
    kill() {
      wasKilled = true;
      killGroup();
    },
  };
}
