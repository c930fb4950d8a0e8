import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

function findPackageRoot(): string {
  let folder = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(folder, "package.json"))) {
    if (folder === dirname(folder)) throw new Error("Nightkeep's package.json is missing");
    folder = dirname(folder);
  }
  return folder;
}

const root = findPackageRoot();

/** A file of the installed package. Bundling moves modules about, so `import.meta.url` cannot locate neighbours. */
export function packageFile(path: string): string {
  return join(root, path);
}
