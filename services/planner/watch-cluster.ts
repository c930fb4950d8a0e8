// A NATS server can come back from a crash, take clients, and never catch up. All works until the next one is lost.
import { serversBehind } from "#shared/bus/cluster.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { setTrouble } from "#shared/store/notices.js";
import { taskStore } from "#shared/store/tasks.js";

export const CLUSTER_LOOK_MS = 15_000;

/** Its result takes one look. A server counts at its second, since all seem behind just after an election. */
export function clusterWatcher({ bus, clock }: ActorContext): () => Promise<void> {
  let before: string[] = [];
  return async () => {
    const now = await serversBehind(bus, await taskStore(bus).stream());
    const behind = now.filter((name) => before.includes(name)).join(", ");
    before = now;
    if (!behind && now.length > 0) return;
    const body =
      behind && `The NATS server ${behind} is down or does not catch up. If another fails, work may stop. Restart it.`;
    await setTrouble(bus, "cluster", { title: "A NATS server is behind", body }, clock.now());
  };
}
