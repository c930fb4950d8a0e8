import { spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { until } from "./wait.js";

export const startNode = (args, options) => startProgram([process.execPath, ...args], options);

/** Runs a program through setpriv and collects what it prints. It dies with the test's own process at the latest. */
export function startProgram(argv, { env, cwd = undefined, input = "" }) {
  const child = spawn("setpriv", ["--pdeathsig", "KILL", ...argv], { env, cwd });
  const run = {
    pid: child.pid,
    stdout: "",
    stderr: "",
    isRunning: true,
    /** Resolves with the exit code, or with the name of the signal that ended it. */
    exited: new Promise((resolve) => child.on("close", (code, signal) => resolve(code ?? signal))),
    /** The JSON lines so far. */
    logs: () =>
      run.stdout
        .split("\n")
        .slice(0, -1)
        .filter((line) => line.startsWith("{"))
        .map((line) => JSON.parse(line)),
    signal: (name) => child.kill(name),
    kill(name = "SIGKILL") {
      child.kill(name);
      return run.exited;
    },
    stop: () => run.kill("SIGTERM"),
    /** Waits for `probe`, but fails at once if the process ends first. */
    until: (what, probe) =>
      until(what, async () => {
        const wasRunning = run.isRunning;
        const value = await probe();
        if (!value && !wasRunning) throw new Error(`It exited before ${what}:\n${run.stdout}${run.stderr}`);
        return value;
      }),
  };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      run[stream] += text;
    });
  }
  child.on("close", () => {
    run.isRunning = false;
  });
  child.stdin.on("error", () => {}).end(input);
  return run;
}

function readProc(pid, file) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

/** A zombie has ended: it only waits to be reaped. */
export const isAlive = (pid) => /^State:\s+[^ZX]/m.test(readProc(pid, "status"));

/** Every process below `pid`, as `{ pid, command }`. */
export function descendantsOf(pid) {
  const all = readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .map((each) => ({ pid: Number(each), parent: Number(/^PPid:\s+(\d+)/m.exec(readProc(each, "status"))?.[1]) }));
  const below = (parent) =>
    all.filter((each) => each.parent === parent).flatMap((each) => [each.pid, ...below(each.pid)]);
  return below(pid).map((each) => ({ pid: each, command: readProc(each, "cmdline").replaceAll("\0", " ").trim() }));
}
