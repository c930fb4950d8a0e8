import { expect, it } from "vitest";
import { natsSettingsFrom } from "#shared/bus/connect.js";
import { RecordStore } from "#shared/bus/records.js";
import { counterSchema, openBus } from "../../support/bus.js";
import { startNats } from "../../support/nats.js";
import { until } from "../../support/wait.js";

it("reads the variables as the nats CLI does", () => {
  expect(natsSettingsFrom({ NATS_URL: " " })).toBeUndefined();
  expect(natsSettingsFrom({ NATS_URL: "a:1, tls://b:2" }).servers).toEqual(["nats://a:1", "tls://b:2"]);
  expect(natsSettingsFrom({ NATS_URL: "nats://s3cret@a:1" })).toMatchObject({ token: "s3cret", user: undefined });
  expect(natsSettingsFrom({ NATS_URL: "nats://me:p%40ss@a:1" })).toMatchObject({ user: "me", password: "p@ss" });
  expect(natsSettingsFrom({ NATS_URL: "a:1,b:2," }).servers).toHaveLength(2);
  expect(natsSettingsFrom({ NATS_URL: "nats://100%sure@a:1" }).token).toBe("100%sure");
  expect(() => natsSettingsFrom({ NATS_URL: "nats://a:port" })).toThrow(/not an address/);
});

it("names a wrong token, an unreadable file and replicas without a cluster", async () => {
  const nats = await startNats({ token: "right" });
  await expect(openBus(nats, { token: "wrong" })).rejects.toThrow(/refused the login/);
  await expect(openBus(nats, { credsFile: `${nats.store}/none` })).rejects.toThrow(/NATS_CREDS cannot be read/);
  const store = new RecordStore(await openBus(nats, { replicas: 3 }), { name: "counters", schema: counterSchema });
  await expect(store.get("a")).rejects.toThrow(/nats.replicas is above 1/);
});

it("lets a service wait for a server that a command gives up on", async () => {
  const nats = await startNats();
  await nats.kill();
  await expect(openBus(nats, { wait: false })).rejects.toThrow(`NATS cannot be reached at ${nats.url}`);
  const statuses = [];
  const opening = openBus(nats, { onStatus: (isConnected) => statuses.push(isConnected) });
  await until("it has tried", () => statuses.length > 0);
  await nats.restart();
  expect((await opening).connected).toBe(true);
  expect(statuses).toEqual([false, true]);
});
