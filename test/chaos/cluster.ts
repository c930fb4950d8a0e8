import { freePort, NEWER_NATS, startNats } from "../support/nats.js";
import { until } from "../support/wait.js";

const program = process.env.NIGHTKEEP_NATS_SERVER || NEWER_NATS;

/** Three NATS servers. */
export async function startCluster() {
  const names = ["a", "b", "c"];
  const routes = [];
  for (const _ of names) routes.push(`nats://127.0.0.1:${await freePort()}`);
  const nodes = {};
  for (const [index, name] of names.entries()) {
    const cluster = ["--cluster_name", "chaos", "--cluster", routes[index], "--routes", routes.join(",")];
    nodes[name] = await startNats({ program, args: ["--server_name", name, ...cluster] });
  }
  return {
    env: { NATS_URL: names.map((name) => nodes[name].url).join(",") },
    /** Restarts each server that does not catch up, as its owner is told to. Gives how often it had to. */
    async mend(bus) {
      const behind = async () => {
        const { cluster } = await bus.persist(() => bus.manager.streams.info("KV_nightkeep_tasks"));
        return cluster.replicas.filter(({ current }) => !current).map(({ name }) => name);
      };
      for (let restarts = 0; ; restarts++) {
        if (await until("all have caught up", async () => (await behind()).length === 0, 60_000).catch(() => false))
          return restarts;
        if (restarts === 3) throw new Error(`NATS server ${await behind()} never catches up`);
        for (const name of await behind()) await nodes[name].restart();
      }
    },
    /** The one that leads the task store. */
    leader: async (bus) =>
      nodes[(await bus.persist(() => bus.manager.streams.info("KV_nightkeep_tasks"))).cluster.leader],
  };
}
