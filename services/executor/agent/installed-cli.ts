import { constants } from "node:fs";
import { access, open, realpath } from "node:fs/promises";
import { basename, delimiter, join } from "node:path";
import type { Mount } from "#shared/sandbox/workspace-layout.js";

const TARGET = "/run/nightkeep-agent";

/**
 * How the sandbox reaches an agent's program, wherever on this process's PATH it is installed. Undefined if it is not
 * installed at all.
 */
export async function installedCli(name: string): Promise<{ program: string; mounts: Mount[] } | undefined> {
  const file = await findOnPath(name);
  if (!file) return undefined;
  // An npm package finds its platform's binary among its neighbours.
  const [, packages, inPackages] = /^(.*?\/node_modules)\/(.*)$/.exec(file) ?? [];
  if (packages) {
    const target = `${TARGET}/node_modules`;
    return { program: `${target}/${inPackages}`, mounts: [{ source: packages, target }] };
  }
  // A version manager's wrapper works only where it stands, among the toolchains that every sandbox has.
  if (await isScript(file)) return { program: name, mounts: [] };
  const target = `${TARGET}/${basename(name)}`;
  return { program: target, mounts: [{ source: file, target }] };
}

async function findOnPath(name: string): Promise<string | undefined> {
  for (const folder of process.env.PATH?.split(delimiter).filter((each) => each.startsWith("/")) ?? []) {
    const path = join(folder, name);
    const file = await access(path, constants.X_OK)
      .then(() => realpath(path))
      .catch(() => undefined);
    if (file) return file;
  }
  return undefined;
}

async function isScript(path: string): Promise<boolean> {
  const file = await open(path);
  try {
    return (await file.read(Buffer.alloc(2), 0, 2, 0)).buffer.toString() === "#!";
  } finally {
    await file.close();
  }
}
