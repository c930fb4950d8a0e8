import { statSync } from "node:fs";
import { delimiter, join } from "node:path";

export function isOnPath(program: string): boolean {
  return (process.env.PATH ?? "").split(delimiter).some((folder) => {
    try {
      const found = statSync(join(folder, program));
      return folder.startsWith("/") && found.isFile() && (found.mode & 0o111) !== 0;
    } catch {
      return false;
    }
  });
}
