import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { descendantsOf, isAlive } from "../../support/process.js";
import { makeStack } from "../../support/stack.js";
import { until } from "../../support/wait.js";

const USER = packageFile("test/.build/test/integration/cli/bus-user.entry.js");

async function installation() {
  const stack = await makeStack({ nats: false });
  const start = (key) => stack.node(key, [USER, key]);
  async function use(key) {
    const run = start(key);
    expect([await run.exited, run.stderr]).toEqual([0, ""]);
    return run.stdout.trim();
  }
  async function hold() {
    const run = start("holder");
    await run.until("it is connected", () => run.stdout.includes("holding"));
    return run;
  }
  return { stack, use, hold, serverPid: () => Number(readFileSync(join(stack.data, "nats/server.pid"), "utf8")) };
}

test("racing commands share one server, keep what they stored, and the last one stops it", async () => {
  const { stack, use, hold, serverPid } = await installation();
  await Promise.all(["a", "b", "c", "d"].map(use));
  const holder = await hold();
  const pid = serverPid();
  expect([await use("e"), serverPid(), isAlive(pid)]).toEqual(["a,b,c,d,e", pid, true]);

  const { NATS_TOKEN } = await stack.json("env");
  expect(readFileSync(`/proc/${pid}/cmdline`, "utf8")).not.toContain(NATS_TOKEN);
  expect(statSync(join(stack.data, "nats/server.conf")).mode & 0o077).toBe(0);

  holder.signal("SIGUSR2");
  expect(await holder.exited).toBe(0);
  await until("the server has ended", () => !isAlive(pid));
});

test("the server outlives the command that started it only while another uses it, even after kill -9", async () => {
  const { hold, serverPid } = await installation();
  const starter = await hold();
  const other = await hold();
  const pids = [serverPid(), ...descendantsOf(serverPid()).map((each) => each.pid)];
  await starter.kill();
  const third = await hold();
  expect(serverPid()).toBe(pids[0]);
  await Promise.all([other.kill(), third.kill()]);
  await until("nothing is left", () => !pids.some(isAlive));
});

test("when another program has taken the stored port, it gets no token and the server moves", async () => {
  const { stack, use } = await installation();
  await use("a");
  const before = await stack.json("env");
  let heard = "";
  const stranger = createServer((socket) => {
    socket.on("error", () => {}).on("data", (data) => (heard += data));
    socket.write('INFO {"server_name":"other","auth_required":true}\r\n');
  }).listen(new URL(before.NATS_URL).port, "127.0.0.1");
  onTestFinished(() => void stranger.close());
  await once(stranger, "listening");
  expect([await use("b"), heard]).toEqual(["a,b", ""]);
  expect((await stack.json("env")).NATS_URL).not.toBe(before.NATS_URL);
});
