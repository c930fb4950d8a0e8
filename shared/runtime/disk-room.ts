// A full disk is an outage: work waits for room, and nothing that it caused is a verdict.
import { DISK_FULL, DISK_REMEDY, isDiskFull } from "#shared/base/disk.js";
import { pause } from "#shared/base/wakeup.js";
import { clearTrouble, raiseTrouble } from "#shared/store/notices.js";
import type { ActorContext } from "./service-actor.js";

const TROUBLE = "disk";
const LOOK_AGAIN_MS = 1000;

/** Caches can be made again, so they go first. */
export async function giveUpCaches({ cacheDir }: Pick<ActorContext, "cacheDir">): Promise<void> {
  await (await import("#shared/sandbox/cache-store.js")).dropEntries(cacheDir);
}

export async function raiseDiskTrouble({ bus, clock, log }: ActorContext): Promise<void> {
  const body = `${DISK_FULL} Caches have been removed. Tasks keep their work, and go on when there is room. ${DISK_REMEDY}`;
  log.error(body);
  await raiseTrouble(bus, TROUBLE, { title: "The disk is full", body }, clock.now());
}

export const clearDiskTrouble = ({ bus }: ActorContext) => clearTrouble(bus, TROUBLE);

/** Resolves at once unless the disk is full. Otherwise when it has room again, or on abort. */
export async function untilRoom(context: ActorContext, signal: AbortSignal = context.signal): Promise<void> {
  const isFull = () => !signal.aborted && isDiskFull(context.dataDir);
  if (isFull()) await giveUpCaches(context);
  if (!isFull()) return;
  await raiseDiskTrouble(context);
  while (isFull()) await pause(LOOK_AGAIN_MS, signal);
  if (!signal.aborted) await clearDiskTrouble(context);
}
