import { hasEnded, type Task } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { artifactStore, artifactsOf } from "#shared/store/artifacts.js";
import { queueStore } from "#shared/store/queue.js";
import { getTasks } from "#shared/store/tasks.js";

const KEEP_ARTIFACTS_MS = 90 * 86_400_000;

/** Removes the blobs that no record points to, those of tasks that ended long ago, and the queue's tombstones. */
export async function tidyUp({ bus, clock, signal }: ActorContext): Promise<void> {
  await queueStore(bus).compact();
  const store = artifactStore(bus);
  // Listed before the records are read: a blob that is older than a moment with no holder can never be adopted.
  const byTask = new Map<string, string[]>();
  for (const name of await store.names()) {
    const id = name.slice(0, name.indexOf("/"));
    byTask.set(id, [...(byTask.get(id) ?? []), name]);
  }
  const isStale = ({ state, updated_at }: Task) =>
    hasEnded(state) && clock.now() - Date.parse(updated_at) > KEEP_ARTIFACTS_MS;
  for (const [id, names] of byTask) {
    if (signal.aborted) return;
    const [task] = await getTasks(bus, [id]);
    if (!task || task.holder !== null) continue;
    const kept = isStale(task) ? new Set() : artifactsOf(task);
    for (const name of names) if (!kept.has(name)) await store.delete(name);
  }
}
