// An agent chooses the paths and can plant links, so every file is opened by a command inside the sandbox.
import { lstat } from "node:fs/promises";
import { join } from "node:path";
import { Problem } from "#shared/base/problem.js";
import { clip } from "#shared/base/text.js";
import type { Tier } from "#shared/domain/plan.js";
import { describeEnd, runSandboxed } from "#shared/sandbox/run.js";
import type { Workspace } from "#shared/sandbox/workspace.js";

export interface ToolOutput {
  ok: boolean;
  text: string;
  /** It worked, but the model must hear of it before it finishes. */
  needsAttention?: boolean;
}

const TIMEOUT_MS = 60_000;
const MAX_READ_BYTES = 24_000;
const MAX_EDIT_BYTES = 8 * 2 ** 20;
const MAX_GUIDE_BYTES = 8000;

/** Models drop a path's folders, and finding them would cost a request. */
const NAME_NAMESAKES = `git ls-files -- ":(glob)**/$(basename -- "$1")" 2>/dev/null | grep -vxF -- "$1" | head -n 5 | sed 's/^/Of that name: /'`;
/** Opening a pipe or a device could wait for ever. */
const REQUIRE_FILE = `[ -f "$1" ] || { [ -e "$1" ] && echo "$1 is not a regular file." || { echo "$1 does not exist."; ${NAME_NAMESAKES}; }; exit 1; }`;

async function runScript(
  workspace: Workspace,
  { script, args, tier = "read", stdin }: { script: string; args: string[]; tier?: Tier; stdin?: Buffer },
  signal: AbortSignal,
): Promise<ToolOutput> {
  const argv = ["sh", "-c", script, "sh", ...args];
  const result = await runSandboxed(workspace, { argv, tier, stdin, timeoutMs: TIMEOUT_MS, signal });
  if (result.ended === "sandbox_error") throw new Problem(describeEnd(result));
  if (result.exitCode === 0) return { ok: true, text: result.output };
  return { ok: false, text: clip(result.output.trim(), 2000) || describeEnd(result) };
}

/** Whole lines, as many as fit, with a hint on how to get the rest. */
export async function readLines(
  workspace: Workspace,
  path: string,
  range: { offset?: number | undefined; limit?: number | undefined },
  signal: AbortSignal,
): Promise<ToolOutput> {
  const first = Math.min(Math.max(1, Math.floor(range.offset ?? 1)), 1e9);
  const script = `${REQUIRE_FILE}; exec <"$1"; tail -n +${first} | head -c ${MAX_READ_BYTES + 1}`;
  const { ok, text } = await runScript(workspace, { script, args: [path] }, signal);
  if (!ok) return { ok, text };
  if (text.includes("\0")) return { ok: false, text: `${path} is not a text file.` };
  if (text === "") return { ok, text: first > 1 ? `(${path} ends before line ${first})` : "(empty file)" };

  const lines = text.split(/(?<=\n)/);
  const isPartial = Buffer.byteLength(text) > MAX_READ_BYTES;
  const whole = isPartial && lines.length > 1 ? lines.slice(0, -1) : lines;
  const shown = range.limit && range.limit >= 1 ? whole.slice(0, range.limit) : whole;
  if (!isPartial && shown.length === lines.length) return { ok, text };
  const cutLine = isPartial && lines.length === 1 ? "The rest of this line is left out. " : "";
  return { ok, text: `${shown.join("")}\n[${cutLine}For more, read from offset ${first + shown.length}.]` };
}

export async function readWhole(
  workspace: Workspace,
  path: string,
  signal: AbortSignal,
): Promise<{ ok: true; bytes: Buffer } | { ok: false; text: string }> {
  // As base64, so that bytes which are not UTF-8 survive.
  const script = `${REQUIRE_FILE}; exec <"$1"; head -c ${MAX_EDIT_BYTES + 1} | base64`;
  const { ok, text } = await runScript(workspace, { script, args: [path] }, signal);
  if (!ok) return { ok, text };
  const bytes = Buffer.from(text, "base64");
  if (bytes.length <= MAX_EDIT_BYTES) return { ok, bytes };
  return { ok: false, text: `${path} is larger than ${MAX_EDIT_BYTES / 2 ** 20} MiB: change it with bash.` };
}

export async function writeWhole(
  workspace: Workspace,
  path: string,
  bytes: Buffer,
  signal: AbortSignal,
): Promise<ToolOutput> {
  const script = `if [ -e "$1" ]; then ${REQUIRE_FILE}; fi; mkdir -p -- "$(dirname -- "$1")" && cat >"$1"`;
  const written = await runScript(workspace, { script, args: [path], tier: "write", stdin: bytes }, signal);
  return written.ok ? { ok: true, text: `Wrote ${path}.` } : written;
}

/** A checksum of all that has been changed in the worktree, but for what git ignores. */
export async function stateOfFiles(workspace: Workspace, signal: AbortSignal): Promise<string> {
  const script =
    "{ git rev-parse HEAD; git ls-files -zmo --exclude-standard | xargs -0r cksum --; git ls-files -s; } 2>&1 | cksum";
  return (await runScript(workspace, { script, args: [] }, signal)).text;
}

/** The start of the repo's AGENTS.md. */
export async function readRepoGuide(workspace: Workspace, signal: AbortSignal): Promise<string | undefined> {
  // Most repos have none, and this look follows no link and saves starting a sandbox.
  if (!(await lstat(join(workspace.dir, "AGENTS.md")).catch(() => undefined))) return undefined;
  const script = `${REQUIRE_FILE}; head -c ${MAX_GUIDE_BYTES + 1} <"$1"`;
  const { ok, text } = await runScript(workspace, { script, args: ["AGENTS.md"] }, signal);
  if (!ok) return undefined;
  return Buffer.byteLength(text) > MAX_GUIDE_BYTES ? `${text}\n[The rest is in AGENTS.md.]` : text.trim();
}
