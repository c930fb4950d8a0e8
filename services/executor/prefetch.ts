// A repo's first fetch may take minutes. It is made while the verifier still takes the task's baseline.
import { messageOf } from "#shared/base/problem.js";
import type { QueueEntry } from "#shared/domain/task/queue-entry.js";
import { openMirror, tagsSeen } from "#shared/git/mirror.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";

/** Its result takes the queue at each change. Each repo is tried once, and a failure is left for the task to meet. */
export function prefetcher({
  config,
  dataDir,
  log,
  signal,
  spawn,
}: ActorContext): (queue: Iterable<QueueEntry>) => void {
  const untried = new Map(config.mode === "work" ? config.repos.map((repo) => [repo.name, repo]) : []);
  return (queue) => {
    for (const { repo: name, stage, holder } of untried.size > 0 ? queue : []) {
      const repo = stage === "baseline" && holder ? untried.get(name) : undefined;
      if (!repo) continue;
      untried.delete(name);
      const fetchIfNew = async () => {
        const mirror = await openMirror(dataDir, repo);
        if (!(await tagsSeen(mirror))) await mirror.fetch(signal);
      };
      spawn(() =>
        fetchIfNew().catch((error) => log.debug({ repo: name }, `It was not fetched ahead: ${messageOf(error)}`)),
      );
    }
  };
}
