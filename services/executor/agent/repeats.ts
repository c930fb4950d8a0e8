import { hashOf } from "#shared/base/hash.js";
import { stateOfFiles } from "./files.js";
import type { AgentJob } from "./job.js";

const WARNED_AT = 3;

export const REPEAT_WARNING =
  "You have done this twice before, with the same result. Do something else, or you will be stopped.";
export const REPEAT_REASON = `The agent was stopped, having made the same call ${WARNED_AT + 1} times with the same result.`;

/** Notices an agent that goes round in circles: the same calls, with the same results, on the same files. */
export class Repeats {
  readonly #seen = new Map<string, { times: number; files?: string }>();

  /** `stateOfFiles` is asked only once a turn has come again. */
  constructor(private readonly stateOfFiles: () => Promise<string>) {}

  async after(
    calls: { name: string; input: string }[],
    results: { text: string }[],
  ): Promise<"fine" | "warn" | "stop"> {
    // A test run differs from the last in its timings alone.
    const timeless = results.map(({ text }) =>
      text.replace(/\b\d+(\.\d+)? ?(m?s|seconds)\b|duration_ms:? [\d.]+/g, ""),
    );
    const key = hashOf([calls.map(({ name, input }) => [name, input]), timeless]);
    const before = this.#seen.get(key);
    const files = before && (await this.stateOfFiles());
    const times = before && (before.files ?? files) === files ? before.times + 1 : 1;
    this.#seen.set(key, { times, files });
    return times < WARNED_AT ? "fine" : times === WARNED_AT ? "warn" : "stop";
  }
}

export function repeatsOf({ brief, workspace }: AgentJob, signal: AbortSignal): Repeats {
  return new Repeats(async () => (brief.type === "research" ? "" : stateOfFiles(workspace, signal)));
}
