import { once } from "node:events";
import { createServer } from "node:net";
import { onTestFinished } from "vitest";

/** Three repos on a server that accepts and never answers. */
export async function startSilentRemote() {
  const sockets = new Set();
  let hasGivenUp = false;
  const silent = createServer((socket) => {
    sockets.add(socket);
    socket
      .resume()
      .on("error", () => {})
      .on("close", () => {
        hasGivenUp = true;
      });
  });
  await once(silent.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    silent.close();
  });
  const repos = ["a", "b", "c"].map((name) => ({
    name,
    entry: { name, url: `git://127.0.0.1:${silent.address().port}/${name}.git`, test: "true" },
  }));
  return { repos, calls: () => sockets.size, hasGivenUp: () => hasGivenUp };
}
