// Setup under `setup_hosts` has no network, only a proxy that lets it reach those hosts.
import type { Socket } from "node:net";
import { getProxyForUrl } from "proxy-from-env";
import { allowsHost, entryFor } from "#shared/config/setup-hosts.js";
import { TOOLCHAINS } from "#shared/ecosystems/ecosystems.js";
import { BRIDGE_URL, bridged, listenIn, withSocketFolder } from "./bridge.js";
import { runSandboxed, type SandboxRequest, type SandboxResult } from "./run.js";
import type { Workspace } from "./workspace-layout.js";

/** What the proxy saw, as entries of `setup_hosts`. */
export interface FenceLog {
  refused: string[];
  /** Allowed, and silent at the last try. */
  unreachable: string[];
}

const MAX_NAMED = 20;
const MAX_CONNECTIONS = 512;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

const PROXY_VARIABLES: Record<string, string> = Object.assign(
  Object.fromEntries(
    Object.entries({
      HTTP_PROXY: BRIDGE_URL.origin,
      HTTPS_PROXY: BRIDGE_URL.origin,
      ALL_PROXY: "",
      NO_PROXY: "",
    }).flatMap(([name, value]) => [name, name.toLowerCase()].map((spelling) => [spelling, value])),
  ),
  ...TOOLCHAINS.map(({ throughProxy }) => throughProxy?.(BRIDGE_URL)),
);

/** Runs a command as an external one, but that it reaches only `hosts`. */
export function runFenced(
  workspace: Workspace,
  request: Omit<SandboxRequest, "tier">,
  hosts: string[],
): Promise<SandboxResult & { fence: FenceLog }> {
  return withSocketFolder(workspace, async (folder) => {
    const { proxy, log } = await makeProxy(hosts);
    const socket = await listenIn(folder, proxy.server);
    try {
      const command = { ...request, tier: "external", isFenced: true, env: PROXY_VARIABLES } as const;
      return { ...(await runSandboxed(workspace, bridged(folder, command))), fence: log() };
    } finally {
      await proxy.close(true);
      await socket.close();
    }
  });
}

async function makeProxy(hosts: string[]) {
  const { RequestError, Server } = await import("proxy-chain");
  const [refused, silent] = [new Set<string>(), new Set<string>()];
  const askedOn = new Map<number, string>();

  class ProxyOnSocket extends Server {
    // The library drops a connection that has no address, as those of a socket file have none.
    override onConnection(socket: Socket): void {
      this.registerConnection(socket.on("error", () => {}));
    }
  }
  const proxy = new ProxyOnSocket({
    prepareRequestFunction({ connectionId, hostname, port, isHttp }) {
      const entry = entryFor(hostname, port).slice(0, 260);
      if (!allowsHost(hosts, hostname, port)) {
        if (refused.size < MAX_NAMED) refused.add(entry);
        throw new RequestError(`Nightkeep refused ${entry}, which is not in setup_hosts.\n`, 403);
      }
      askedOn.set(connectionId, entry);
      if (LOOPBACK.test(hostname)) return {};
      return { upstreamProxyUrl: getProxyForUrl(`${isHttp ? "http" : "https"}://${hostname}:${port}`) || null };
    },
  });
  proxy.server.maxConnections = MAX_CONNECTIONS;

  function noteAnswer(id: number, receivedBytes: number | null | undefined): void {
    const entry = askedOn.get(id);
    if (entry && receivedBytes) silent.delete(entry);
    else if (entry && silent.size < MAX_NAMED) silent.add(entry);
    askedOn.delete(id);
  }
  proxy.on("connectionClosed", ({ connectionId, stats }) => noteAnswer(connectionId, stats?.trgRxBytes));

  function log(): FenceLog {
    for (const id of proxy.getConnectionIds()) noteAnswer(id, proxy.getConnectionStats(id)?.trgRxBytes);
    return { refused: [...refused], unreachable: [...silent] };
  }
  return { proxy, log };
}
