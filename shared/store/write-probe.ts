import { z } from "zod";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";

const probeStore = recordStore("write_probes", z.object({ v: z.literal(1) }), 60_000);

/** Gives a function that resolves once NATS has stored a record. While one write waits, callers share it. */
export function writeProbe(bus: Bus, key: string): () => Promise<void> {
  let writing: Promise<void> | undefined;
  return () => {
    writing ??= probeStore(bus)
      .put(key, { v: 1 })
      .finally(() => {
        writing = undefined;
      });
    return writing;
  };
}
