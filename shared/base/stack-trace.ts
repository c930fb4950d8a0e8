import { readFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { packageFile } from "./paths.js";

const FRAME = /(?<=^ +at .*)(file:\/\/\S+\.js):(\d+):(\d+)/gm;

/**
 * Turns the bundles' positions in a stack trace into source lines. A map is read only now, when a trace is shown:
 * Node's own `--enable-source-maps` keeps every map in the memory of every thread.
 */
export function withSourceLines(stack: string): string {
  const maps = new Map<string, SourceMap>();
  return stack.replace(FRAME, (frame, url: string, line: string, column: string) => {
    try {
      const file = fileURLToPath(url);
      // An error's message may hold anyone's text.
      if (!file.startsWith(packageFile("/"))) return frame;
      const map = maps.get(file) ?? new SourceMap(JSON.parse(readFileSync(`${file}.map`, "utf8")));
      maps.set(file, map);
      const at = map.findEntry(Number(line) - 1, Number(column) - 1);
      if (!("originalSource" in at)) return frame;
      return `${resolve(dirname(file), at.originalSource)}:${at.originalLine + 1}:${at.originalColumn + 1}`;
    } catch {
      // A frame without a map is still worth showing.
      return frame;
    }
  });
}
