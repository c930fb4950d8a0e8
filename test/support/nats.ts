import { doesNotMatch } from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { onTestFinished } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { scratch } from "./scratch.js";
import { until } from "./wait.js";

// For the full tests only: deploy/setup.sh unpacks them. They are 2.9, 2.10 and whatever Debian unstable has.
export const OLDEST_NATS = packageFile(".tools/bin/nats-server-oldest");
export const NEWER_NATS = packageFile(".tools/bin/nats-server-newer");
export const NEWEST_NATS = packageFile(".tools/bin/nats-server-newest");

/** `NIGHTKEEP_NATS_SERVER` picks the server for the tests, as it does for the product. */
const USUAL_NATS = process.env.NIGHTKEEP_NATS_SERVER || "nats-server";

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/**
 * A real nats-server with JetStream on a free loopback port, ended with the running test.
 * After `kill()`, `restart()` brings it back on the same port and store.
 */
export async function startNats({ token = undefined, args = [], program = USUAL_NATS } = {}) {
  const store = scratch();
  let server;
  let port = -1;
  let output = "";
  const isRunning = () => server.exitCode === null && server.signalCode === null;

  async function launch() {
    output = "";
    const options = ["-js", "-sd", store, "-a", "127.0.0.1", "-p", String(port), ...(token ? ["--auth", token] : [])];
    server = spawn("setpriv", ["--pdeathsig", "KILL", program, ...options, ...args], {
      env: { PATH: `${process.env.PATH}:/usr/sbin` },
      stdio: ["ignore", "ignore", "pipe"],
    });
    server.stderr.on("data", (chunk) => {
      output += chunk;
    });
    await until("nats-server is ready", () => {
      if (!isRunning()) throw new Error(`nats-server did not start:\n${output}`);
      return output.includes("Server is ready") && /client connections on .*:\d+\s/.test(output);
    });
    port = Number(/client connections on .*:(\d+)\s/.exec(output)[1]);
  }

  async function kill(signal = "SIGKILL") {
    if (!isRunning()) return;
    server.kill(signal);
    await once(server, "exit");
  }

  onTestFinished(async () => {
    await kill();
    // From 2.12 on. The product ignores the failure of some requests, so a refused one could go unseen.
    doesNotMatch(output, /invalid JetStream request/i);
  });
  await launch();
  const url = `nats://127.0.0.1:${port}`;
  return {
    url,
    port,
    store,
    env: { NATS_URL: url, ...(token ? { NATS_TOKEN: token } : {}) },
    pid: () => server.pid,
    kill,
    async restart() {
      await kill();
      await launch();
    },
  };
}
