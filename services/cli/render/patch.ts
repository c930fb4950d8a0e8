import { paint } from "../output.js";

function paintLine(line: string): string {
  if (/^(diff --git|index |--- |\+\+\+ )/.test(line)) return paint("bold", line);
  if (line.startsWith("@@")) return paint("cyan", line);
  if (line.startsWith("+")) return paint("green", line);
  return line.startsWith("-") ? paint("red", line) : line;
}

export function paintPatch(patch: string): string {
  return patch.split("\n").map(paintLine).join("\n");
}
