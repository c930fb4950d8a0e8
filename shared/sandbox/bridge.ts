// A sandbox with no network reaches one server of Nightkeep's through a socket, which it sees as a port of its own.
import { once } from "node:events";
import { chmod, mkdtemp, open, rm } from "node:fs/promises";
import type { Server } from "node:net";
import { join } from "node:path";
import { packageFile } from "#shared/base/paths.js";
import type { Command } from "./invocation.js";
import type { Workspace } from "./workspace-layout.js";

export const SOCKET_NAME = "gateway.sock";
/** On the sandbox's own loopback, so no two runs compete for the port. */
const PORT = 17_740;
export const BRIDGE_URL = new URL(`http://127.0.0.1:${PORT}`);

const SOCKET_FOLDER = "/run/nightkeep-gateway";
const CODE_FOLDER = "/run/nightkeep-code";

/** Lends a folder for the socket. It is in the workspace's, so that it is swept with it after a crash. */
export async function withSocketFolder<T>({ root }: Workspace, work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(root, "gateway-"));
  try {
    await chmod(folder, 0o755);
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Close the result after the server. */
export async function listenIn(folder: string, server: Server): Promise<{ close(): Promise<void> }> {
  // A socket's path holds only 107 bytes, so it is named through a descriptor of its folder.
  const handle = await open(folder, "r");
  const socket = `/proc/self/fd/${handle.fd}/${SOCKET_NAME}`;
  try {
    await once(server.listen(socket), "listening");
    // The sandbox may run as another user. Others are kept out by the folders above.
    await chmod(socket, 0o666);
    return handle;
  } catch (error) {
    server.close();
    await handle.close();
    throw error;
  }
}

/** The same command, with the server that listens in `folder` at BRIDGE_URL. */
export function bridged<Given extends Command>(folder: string, command: Given): Given {
  const bridge = [process.execPath, `${CODE_FOLDER}/shared/sandbox/bridge.entry.js`];
  return {
    ...command,
    argv: [...bridge, `${SOCKET_FOLDER}/${SOCKET_NAME}`, String(PORT), ...command.argv],
    mounts: [
      ...(command.mounts ?? []),
      { source: folder, target: SOCKET_FOLDER },
      { source: packageFile("dist"), target: CODE_FOLDER },
    ],
  };
}
