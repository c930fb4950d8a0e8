import { randomBytes } from "node:crypto";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { z } from "zod";
import { patient } from "#shared/base/patience.js";
import { listen } from "#shared/runtime/http-front.js";

const addressSchema = z.object({ v: z.literal(1), name: z.string(), port: z.int(), token: z.string() });

/** Where a data folder's own server listens. It outlasts restarts, so clients reconnect and `env` stays true. */
export type NatsAddress = z.infer<typeof addressSchema>;

const LOOPBACK = "127.0.0.1";
const GREETING_MS = patient(2000);

export function natsVariables({ port, token }: NatsAddress) {
  return { NATS_URL: `nats://${LOOPBACK}:${port}`, NATS_TOKEN: token };
}

export function readAddress(folder: string): NatsAddress | undefined {
  try {
    return addressSchema.parse(JSON.parse(readFileSync(join(folder, "address.json"), "utf8")));
  } catch {
    return undefined;
  }
}

async function freePort(wanted: number): Promise<number> {
  const probe = createServer((socket) => socket.destroy());
  const port = await listen(probe, LOOPBACK, wanted).catch(() => listen(probe, LOOPBACK, 0));
  await new Promise((closed) => probe.close(closed));
  return port;
}

/** Keeps the stored address if its port is still free. The caller holds the server's lock. */
export async function chooseAddress(folder: string): Promise<NatsAddress> {
  const stored = readAddress(folder);
  const address: NatsAddress = {
    v: 1,
    name: stored?.name ?? `nightkeep-${randomBytes(6).toString("hex")}`,
    port: await freePort(stored?.port ?? 0),
    token: stored?.token ?? randomBytes(24).toString("hex"),
  };
  writeFileSync(join(folder, "address.draft"), JSON.stringify(address), { mode: 0o600 });
  renameSync(join(folder, "address.draft"), join(folder, "address.json"));
  return address;
}

/** Whether the server that greets on the port is this folder's, so that the token goes to no stranger. */
export function isAnswering({ name, port }: NatsAddress): Promise<boolean> {
  const socket = connect({ host: LOOPBACK, port, timeout: GREETING_MS });
  return new Promise<boolean>((resolve) => {
    socket.on("data", (greeting) => resolve(greeting.includes(name)));
    for (const event of ["error", "timeout", "close"]) socket.on(event, () => resolve(false));
  }).finally(() => socket.destroy());
}
