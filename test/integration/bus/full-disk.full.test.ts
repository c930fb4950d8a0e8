import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { z } from "zod";
import { RecordStore } from "#shared/bus/records.js";
import { openBus } from "../../support/bus.js";
import { NEWER_NATS, NEWEST_NATS, OLDEST_NATS, startNats } from "../../support/nats.js";
import { scratch } from "../../support/scratch.js";

/** The server's store is a 4 MiB file system. */
function onSmallDisk(server) {
  const program = join(scratch(), "nats-server");
  const confine = 'bwrap --die-with-parent --dev-bind / / --size 4194304 --tmpfs "$3"';
  writeFileSync(program, `#!/bin/sh\nexec ${confine} ${server} "$@"\n`, { mode: 0o755 });
  return program;
}

function withStoreLimit(limit) {
  const file = join(scratch(), "nats.conf");
  writeFileSync(file, `jetstream { max_file_store: ${limit} }`);
  return ["--config", file];
}

const SERVERS = [OLDEST_NATS, NEWER_NATS, NEWEST_NATS];
const LIMITS = { "its limit": "1MB", "the disk's end": "1GB" };

it.each(SERVERS.flatMap((server) => Object.keys(LIMITS).map((limit) => [limit, server])))(
  "refuses a write in plain words when the store reaches %s (%s)",
  async (limit, server) => {
    const nats = await startNats({ program: onSmallDisk(server), args: withStoreLimit(LIMITS[limit]) });
    const bus = await openBus(nats, { wait: false });
    const store = new RecordStore(bus, { name: "texts", schema: z.string() });
    async function fill() {
      for (let n = 0; n < 100; n++) await store.put(`text ${n}`, "x".repeat(100_000));
    }
    await expect(fill()).rejects.toThrow(/disk is full/);
  },
);
