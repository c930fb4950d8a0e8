import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

/** A folder that is removed when the running test ends. */
export function scratch() {
  const dir = mkdtempSync(join(tmpdir(), "nk-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
  return dir;
}

/** Writes `{ path: text }` under `dir`; a null text deletes the file. */
export function writeFiles(dir, files) {
  for (const [path, text] of Object.entries(files)) {
    const file = join(dir, path);
    mkdirSync(dirname(file), { recursive: true });
    if (text === null) rmSync(file);
    else writeFileSync(file, text);
  }
}

/** The only variables that a process under test inherits. */
export function cleanEnv(home, more = {}) {
  return { PATH: process.env.PATH, HOME: home, LANG: "C.UTF-8", TZ: "UTC", ...more };
}
