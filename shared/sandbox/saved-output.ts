// What setup or a build wrote, on its way into a cache entry and out again.

import { lstat, mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { runProgram, tryProgram } from "#shared/base/program.js";
import { recordBytes, records, tryGit } from "#shared/git/local.js";
import { passedSecrets } from "./environment.js";
import {
  copyTree,
  hasRealParents,
  isRealFolder,
  makeFolderWithin,
  moveTree,
  pathBytes,
  removeTree,
} from "./host-files.js";
import { grantWayToSandbox } from "./user.js";
import type { Workspace } from "./workspace-layout.js";

/** Copies these paths (latin1) of a folder to `target`, with the folders above them. Missing ones are left out. */
export async function copyPaths(source: string, paths: string[], target: string): Promise<void> {
  await mkdir(target, { recursive: true });
  const safe: string[] = [];
  // With a slash at its end, a name would be followed if it were a link.
  for (const path of paths.map((each) => each.replace(/\/$/, "")))
    if ((await hasRealParents(source, path)) && (await lstat(pathBytes(source, path)).catch(() => false)))
      safe.push(path);
  await runProgram(
    "xargs",
    ["-0", "--no-run-if-empty", "cp", "-a", "--reflink=auto", "--parents", "-t", target, "--"],
    {
      cwd: source,
      input: recordBytes(safe),
    },
  );
}

/** Puts copies of these folders of `source` in the place of `target`'s own. One that is missing or a link is left out. */
export async function copyFolders(source: string, target: string, folders: string[], signal?: AbortSignal) {
  for (const folder of folders) {
    if (!(await isRealFolder(source, folder)) || !(await makeFolderWithin(target, dirname(folder)))) continue;
    await removeTree(join(target, folder));
    await copyTree(join(source, folder), join(target, folder), signal);
    await grantWayToSandbox(target, dirname(folder));
  }
}

/** The same by moving, into a folder that no command has written to. */
export async function moveFolders(source: string, target: string, folders: string[]): Promise<void> {
  await mkdir(target);
  for (const folder of folders) {
    if (!(await isRealFolder(source, folder)) || !(await makeFolderWithin(target, dirname(folder)))) continue;
    await moveTree(join(source, folder), join(target, folder));
    await grantWayToSandbox(target, dirname(folder));
  }
}

/**
 * Overwrites each of the workspace's `pass_env` values in the files under `folder` that were written since `sinceMs`,
 * keeping its length. One that its commit holds too, such as a user's name, is no secret, and those files need it.
 */
export async function scrubSecrets(
  workspace: Workspace,
  folder: string,
  sinceMs = Number.NEGATIVE_INFINITY,
): Promise<void> {
  const secrets = passedSecrets(workspace.confinement.passEnv);
  const lines = secrets.flatMap((secret) => secret.split("\n")).filter((line) => line.length >= 8);
  if (lines.length === 0) return;
  const input = lines.join("\n");
  const found = await tryProgram("grep", ["-rlZF", "--devices=skip", "-f", "-"], { cwd: folder, input });
  if (found.exitCode !== 0 && found.exitCode !== 1) throw new Error(`Could not search for secrets: ${found.stderr}`);
  if (found.exitCode === 1) return;
  const committed = await tryGit(workspace, ["grep", "-ahoF", "-f", "-", workspace.commit, "--"], { input });
  const needles = lines.filter((line) => !committed.stdout.includes(line));
  for (const name of records(found.stdout, "latin1")) {
    if ((await lstat(pathBytes(folder, name))).mtimeMs < sinceMs) continue;
    const bytes = await readFile(pathBytes(folder, name));
    if (!needles.some((needle) => bytes.includes(needle))) continue;
    for (const needle of needles)
      for (let at = bytes.indexOf(needle); at >= 0; at = bytes.indexOf(needle, at + 1))
        bytes.fill("x", at, at + Buffer.byteLength(needle));
    await writeFile(pathBytes(folder, name), bytes);
  }
}
