import { execFileSync } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { packageFile } from "#shared/base/paths.js";
import { cleanEnv, scratch, writeFiles } from "../../support/scratch.js";

/** The Compose file as Compose itself reads it, in a folder that also holds `files`. */
export function readCompose(files = {}, options = []) {
  const folder = scratch();
  for (const path of ["docker-compose.yml", "deploy"])
    cpSync(packageFile(path), join(folder, path), { recursive: true });
  writeFiles(folder, files);
  const program = packageFile(".tools/bin/docker-compose");
  const text = execFileSync(program, [...options, "config", "--format", "json"], {
    cwd: folder,
    env: cleanEnv(folder),
  });
  return { folder, services: JSON.parse(text.toString()).services };
}
