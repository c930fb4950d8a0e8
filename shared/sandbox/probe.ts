import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { patient } from "#shared/base/patience.js";
import { Problem } from "#shared/base/problem.js";
import { confinementFor } from "./confinement.js";
import { describeEnd } from "./result.js";
import { runSandboxed } from "./run.js";
import { makeFolders } from "./workspace-folders.js";

/** Throws a Problem unless `true` runs in an empty workspace, with the same mounts and limits as real work. */
export async function probeSandbox(): Promise<void> {
  if (process.platform !== "linux")
    throw new Problem("The sandbox needs Linux.", "Run Nightkeep with Docker Compose or in a Linux machine.");
  const gitDir = await mkdtemp(join(tmpdir(), "nightkeep-probe-"));
  try {
    await mkdir(join(gitDir, "objects"));
    const confinement = confinementFor({ mounts: [], memoryBytes: 2 ** 30, passEnv: [], env: {}, privatePaths: [] });
    const workspace = { ...(await makeFolders(gitDir)), gitDir, commit: "", submodules: [], confinement };
    const result = await runSandboxed(workspace, { argv: ["true"], tier: "read", timeoutMs: patient(60_000) });
    if (result.exitCode !== 0) throw new Problem(describeEnd(result));
  } finally {
    await rm(gitDir, { recursive: true, force: true });
  }
}
