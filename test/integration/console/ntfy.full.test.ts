import { spawn } from "node:child_process";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { packageFile } from "#shared/base/paths.js";
import { sendNotice } from "#shared/store/notices.js";
import { channelStore } from "#shared/store/outbox.js";
import { freePort } from "../../support/nats.js";
import { cleanEnv, scratch, writeFiles } from "../../support/scratch.js";
import { until } from "../../support/wait.js";
import { makeScene } from "./scene.js";

test("a real ntfy server that starts late gets every notification, with its text unchanged and its link", async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const scene = await makeScene({
    channels: [{ name: "phone", kind: "ntfy", url: `http://${address}/mine` }],
    http: { public_url: "https://keep.example.com" },
  });
  const { stack, bus } = scene;
  await stack.start("console");
  await scene.waiting("aaa1", { goal: "Rett «blåbær» 🫐\r\nX-Priority: 1, **bold** =?UTF-8?B?eA==?=" });
  await until("the first try has failed", async () => (await channelStore(bus).get("phone")).failure);
  await sendNotice(bus, "long", { title: "Long", body: "🫐".repeat(3000) }, stack.clock.now());

  const home = scratch();
  writeFiles(home, { "server.yml": `listen-http: "${address}"\nvisitor-request-limit-burst: 100000\n` });
  const ntfy = spawn(packageFile(".tools/bin/ntfy"), ["serve", "--config", join(home, "server.yml")], {
    env: cleanEnv(home),
    stdio: "ignore",
  });
  onTestFinished(() => void ntfy.kill());
  await until("ntfy is up", () =>
    fetch(`http://${address}/v1/health`).then(
      ({ ok }) => ok,
      () => false,
    ),
  );
  stack.clock.advance(60_000);

  const [approval, long] = await until("both have arrived", async () => {
    const lines = (await (await fetch(`http://${address}/mine/json?poll=1`)).text()).split("\n").filter(Boolean);
    return lines.length === 2 && lines.map((line) => JSON.parse(line));
  });
  expect(approval).toMatchObject({
    title: "Approval needed in app: Rett «blåbær» 🫐 X-Priority: 1, **bold** =?UTF-8?B?eA==?=",
    message: expect.stringContaining("nightkeep approve aaa1-1"),
    click: "https://keep.example.com/#/tasks/aaa1/approvals/aaa1-1",
    priority: 4,
  });
  expect(approval.content_type).toBeUndefined();
  expect(long.message).toMatch(/^(🫐){900,}…$/u);
  expect(long.attachment).toBeUndefined();
});
