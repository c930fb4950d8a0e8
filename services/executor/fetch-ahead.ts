import { findRepo } from "../../shared/config/lookup.js";
import { Bell } from "../../shared/domain/bell.js";
import { messageOf } from "../../shared/domain/problem.js";
import type { QueueEntry } from "../../shared/domain/task/queue-entry.js";
import { openMirror } from "../../shared/git/mirror.js";
import type { ActorContext } from "../../shared/service/service-actor.js";
import { queueStore } from "../../shared/store/queue.js";

const IDLE_MS = 3_600_000;

/** Fetches a task's repo while a verifier takes its baseline, so that its agent need not wait for that afterwards. */
export function fetchAhead({ bus, config, dataDir, log, signal, spawn }: ActorContext): void {
  const wanted = new Set<string>();
  const bell = new Bell();
  function onChange(_id: string, entry: QueueEntry | undefined): void {
    if (entry?.stage !== "baseline" || entry.holder === null) return;
    wanted.add(entry.repo);
    bell.ring();
  }
  async function fetch(repo: string): Promise<void> {
    await (await openMirror(dataDir, findRepo(config, repo))).fetch(signal);
  }

  spawn(() => queueStore(bus).watch({ signal, updatesOnly: true, onChange }));
  spawn(async () => {
    while (!signal.aborted) {
      for (const repo of wanted) {
        wanted.delete(repo);
        // The task's own fetch meets the same fault, and reports it.
        await fetch(repo).catch((error) => log.debug({ repo }, `Fetching ahead failed: ${messageOf(error)}`));
      }
      await bell.wait(IDLE_MS, signal);
    }
  });
}
