import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export const TODAY = { name: "today's build", root: ROOT };

export const RELEASES = readFileSync(join(ROOT, "test/releases/list.txt"), "utf8")
  .replace(/#.*/g, "")
  .match(/\S+/g)
  .map((commit) => ({ name: commit.slice(0, 7), root: join(ROOT, ".tools/releases", commit) }));

export function manifestOf({ name, root }) {
  const file = join(root, "package.json");
  if (!existsSync(file)) throw new Error(`Release ${name} is not built. Run: sh deploy/setup.sh full`);
  return JSON.parse(readFileSync(file, "utf8"));
}

/** Each build says for itself where its command is. */
export const programOf = (build) => join(build.root, manifestOf(build).bin.nightkeep);
