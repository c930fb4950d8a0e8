// A private view of saved folders, at the same cost whatever their size. The mounts are in a namespace of their own,
// which only this thread's open descriptors keep alive, so they end with it however it dies.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { close, closeSync, constants, openSync } from "node:fs";
import { mkdir, symlink, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { saysDiskIsFull } from "#shared/base/disk.js";
import { messageOf } from "#shared/base/problem.js";
import { hostPath, runProgram } from "#shared/base/program.js";
import { removeTree } from "./host-files.js";
import { isRoot } from "./user.js";
import { makeOwnedFolder, workspacesFolder } from "./workspace-folders.js";
import { layoutOf, type Overlay, PLACES } from "./workspace-layout.js";

/** `volatile` spares each unmount a sync of the whole disk. Only root may have a saved folder renamed. */
const OPTIONS = `nodev,nosuid,volatile,index=off,xino=off,metacopy=off,${isRoot ? "redirect_dir=on" : "userxattr"}`;
const NAMESPACES = isRoot ? ["--mount"] : ["--mount", "--user", "--map-current-user", "--keep-caps"];

/**
 * Lays the worktree and the home of the workspace in `root` over their saved folders. Outside the namespace, those two
 * hold only what has been written since.
 */
export async function mountOverlay(root: string, layers: Overlay["layers"]): Promise<Overlay> {
  const layout = layoutOf(root);
  const mounts: string[] = [];
  for (const place of PLACES.filter((each) => layers[each].length > 0)) {
    // Short links stand in for paths, in which a comma or a colon would be read as syntax.
    const folder = join(basename(layout.mounts), place);
    await mkdir(join(root, folder, "work"), { recursive: true });
    await Promise.all(layers[place].map((layer, index) => symlink(layer, join(root, folder, String(index)))));
    const [lower, upper] = [layers[place].map((_, index) => `${folder}/${index}`).reverse(), basename(layout[place])];
    const folders = `lowerdir=${lower.join(":")},upperdir=${upper},workdir=${folder}/work`;
    mounts.push(`mount --no-mtab --types overlay --options ${OPTIONS},${folders} overlay ${upper}`);
  }
  const script = [...mounts, "echo", "read -r end"].join(" && ");
  const child = spawn("unshare", [...NAMESPACES, "--propagation", "slave", "sh", "-c", script], {
    cwd: root,
    env: { PATH: hostPath(), LC_ALL: "C" },
    detached: true,
  });
  const [ended, complaint] = [once(child, "close"), text(child.stderr)];
  const descriptors: number[] = [];
  const keep = (name: string, flags: number = constants.O_RDONLY) => {
    descriptors.push(openSync(`/proc/${child.pid}/${name}`, flags));
    return `/proc/${process.pid}/fd/${descriptors.at(-1)}`;
  };
  try {
    const isMounted = await Promise.race([once(child.stdout, "data").then(() => true), ended.then(() => false)]);
    if (!isMounted) throw new Error((await complaint).trim().split("\n", 1).join());
    const user = isRoot ? [] : [`--user=${keep("ns/user")}`, "--preserve-credentials"];
    const enter = ["nsenter", `--mount=${keep("ns/mnt")}`, ...user];
    return { layers, enter, top: keep("root", constants.O_DIRECTORY), descriptors };
  } catch (error) {
    for (const descriptor of descriptors) closeSync(descriptor);
    throw error;
  } finally {
    child.stdin.on("error", () => {}).end();
    child.stdout.resume();
  }
}

/** Only in the thread that mounted it. */
export async function unmountOverlay({ descriptors }: Overlay): Promise<void> {
  await Promise.all(descriptors.splice(0).map((descriptor) => promisify(close)(descriptor)));
}

const trials = new Map<string, Promise<string | undefined>>();

/** Why overlays cannot be used in this folder, or nothing if they can. */
export function whyNoOverlays(dataDir: string): Promise<string | undefined> {
  const trial =
    trials.get(dataDir) ??
    tryOverlay(dataDir).catch((error) => {
      if (saysDiskIsFull(error)) trials.delete(dataDir);
      return messageOf(error);
    });
  trials.set(dataDir, trial);
  return trial;
}

/** Some file systems take the mount, and then cannot record that a saved folder was replaced. */
async function tryOverlay(dataDir: string): Promise<undefined> {
  const root = await makeOwnedFolder(workspacesFolder(dataDir));
  const [saved, { dir }] = [join(root, "saved"), layoutOf(root)];
  let overlay: Overlay | undefined;
  try {
    await Promise.all([mkdir(join(saved, "folder"), { recursive: true }), mkdir(dir)]);
    await writeFile(join(saved, "folder/file"), "");
    overlay = await mountOverlay(root, { dir: [saved], home: [] });
    const replace = "rm -r folder && mkdir folder && test ! -e folder/file";
    await runProgram("sh", ["-c", replace], { under: [...overlay.enter, `--wd=${overlay.top}${dir}`] });
  } finally {
    if (overlay) await unmountOverlay(overlay);
    await removeTree(root);
  }
}
