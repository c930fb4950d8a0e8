import type { TranscriptEvent } from "#shared/domain/transcript.js";
import type { TranscriptLine } from "#shared/store/transcripts.js";
import { paint } from "../output.js";
import { indented, localTime } from "./layout.js";

/** A call's arguments, one a line, so that a file's content or a script reads as it was written. */
function argumentsOf(input: string): string {
  try {
    const parsed: unknown = JSON.parse(input);
    if (typeof parsed !== "object" || parsed === null) return input;
    const textOf = (value: unknown) => (typeof value === "string" ? value.trimEnd() : JSON.stringify(value));
    return Object.entries(parsed)
      .map(([name, value]) => `${name}: ${textOf(value)}`)
      .join("\n");
  } catch {
    return input;
  }
}

function partsOf(event: TranscriptEvent): [label: string, text: string] {
  switch (event.type) {
    case "tool_call":
      return [paint("cyan", `calls ${event.name}`), argumentsOf(event.input)];
    case "tool_result":
      return [event.ok ? paint("dim", "result") : paint("red", "failed"), event.text];
    case "text":
      return [paint("green", "model"), event.text];
    case "note":
      return [paint("yellow", "note"), event.text];
    default:
      return [paint("dim", event.type), event.text];
  }
}

export function renderLine({ at, attempt, step, event }: TranscriptLine): string {
  const [label, text] = partsOf(event);
  const head = `${paint("dim", `${localTime(at).slice(11)} ${step}${attempt > 0 ? ` #${attempt}` : ""}`)} ${label}`;
  return text.trim().includes("\n") ? `${head}\n${indented(text, 4)}` : `${head}  ${text.trim()}`;
}
