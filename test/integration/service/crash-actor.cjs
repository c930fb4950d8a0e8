// Preloaded into a service. While a file in CRASH_FOLDER has an actor's name, that actor crashes and cannot start again.
const { existsSync } = require("node:fs");
const { join } = require("node:path");
const { workerData } = require("node:worker_threads");

if (workerData?.actor) {
  const isDown = () => existsSync(join(process.env.CRASH_FOLDER, workerData.actor));
  while (isDown()) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  const timer = setInterval(() => {
    if (!isDown()) return;
    clearInterval(timer);
    throw new Error("Crashed by the test");
  }, 50);
}
