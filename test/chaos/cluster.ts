import { freePort, NEWER_NATS, startNats } from "../support/nats.js";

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
    /** The one that leads the task store. */
    leader: async (bus) =>
      nodes[(await bus.persist(() => bus.manager.streams.info("KV_nightkeep_tasks"))).cluster.leader],
  };
}
