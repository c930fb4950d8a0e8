import { constants } from "node:os";

/** npm and shells pass a terminal's Ctrl-C on, so one key press may arrive several times. */
const SAME_PRESS_MS = 1000;

/** Resolves on the first request to end. A later one ends the process at once. */
export function stopRequested(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    let firstAt: number | undefined;
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      process.on(signal, () => {
        firstAt ??= performance.now();
        if (performance.now() - firstAt > SAME_PRESS_MS) process.exit(128 + constants.signals[signal]);
        resolve(signal);
      });
    }
  });
}
