import { patient } from "#shared/base/patience.js";
import type { Bus } from "./connect.js";

const SILENT_NS = patient(60_000) * 1e6;

/** The servers that hold a copy of the stream, and have long been silent or have never caught up. */
export async function serversBehind(bus: Bus, stream: string): Promise<string[]> {
  const { cluster } = await bus.persist(() => bus.manager.streams.info(stream));
  const followers = cluster?.leader ? (cluster.replicas ?? []) : [];
  return followers
    .filter(({ current, active }) => !current && (active === 0 || active > SILENT_NS))
    .map(({ name }) => name);
}
