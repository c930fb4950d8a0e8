import { Problem } from "#shared/base/problem.js";
import { isAncestor, mergeBase } from "./history.js";
import type { GitStore } from "./local.js";

/**
 * The commit on which a branch's own commits begin. It was made on or before `base`, and may have taken in more of
 * `head` since. `isDropped` says that a force-push has taken that commit out of `head`.
 */
export async function forkOf(store: GitStore, tip: string, { base, head }: { base: string; head: string }) {
  const [earlier, present] = await Promise.all([mergeBase(store, tip, base), mergeBase(store, tip, head)]);
  if (earlier && !(present && (await isAncestor(store, earlier, present)))) return { fork: earlier, isDropped: true };
  if (!present) throw new Problem("Its branch shares no history with the watched one.");
  return { fork: present, isDropped: false };
}
