import { existsSync, statfsSync } from "node:fs";
import { isProblem, messageOf } from "./problem.js";

/** With less, hardly any write of git's or of a tool's succeeds. */
const LEAST_ROOM_BYTES = 2 * 2 ** 20;

export const DISK_FULL = "The disk that holds the data folder is full.";
export const DISK_REMEDY = "Free some space, or move NIGHTKEEP_DATA.";

/** As Node, the C library and git say it. */
export const NO_SPACE = /\bE(NOSPC|DQUOT)\b|No space left on device|Disk quota exceeded|Out of diskspace/i;

/** For an error or a reason. A Problem may quote a remote or a test, so there only Nightkeep's own sentence counts. */
export function saysDiskIsFull(error: unknown): boolean {
  const isRaw = error instanceof Error && !isProblem(error);
  return messageOf(error).includes(DISK_FULL) || (isRaw && NO_SPACE.test(error.message));
}

/** None is free where no new file fits. */
export function freeBytes(folder: string): number {
  const { bavail, bsize, files, ffree } = statfsSync(folder);
  return files > 0 && ffree === 0 ? 0 : bavail * bsize;
}

export const isDiskFull = (folder: string) => existsSync(folder) && freeBytes(folder) < LEAST_ROOM_BYTES;
