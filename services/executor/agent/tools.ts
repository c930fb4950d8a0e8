import { posix } from "node:path";
import { z } from "zod";
import { ifProblem, isProblem, Problem } from "#shared/base/problem.js";
import { clip } from "#shared/base/text.js";
import { forbiddenIn } from "#shared/domain/command.js";
import { pathInScope } from "#shared/domain/scope.js";
import { asData, parseArguments, type ToolCall, type ToolSpec } from "#shared/model/conversation.js";
import { describeEnd, runSandboxed } from "#shared/sandbox/run.js";
import { readLines, readWhole, type ToolOutput, writeWhole } from "./files.js";
import type { AgentHost, AgentJob } from "./job.js";

/** Every later request sends a result again, so its size is paid for many times. */
const MAX_OUTPUT_CHARS = 12_000;

/** One command may not use up the whole step. */
const COMMAND_SHARE_OF_STEP = 0.5;

interface ToolContext {
  job: AgentJob;
  host: AgentHost;
  signal: AbortSignal;
  /** The reply ended at its output limit with this call. */
  wasCutOff: boolean;
}

interface Tool extends ToolSpec {
  run(call: ToolCall, context: ToolContext): Promise<ToolOutput>;
}

function tool<Input>(
  name: string,
  description: string,
  parameters: z.ZodType<Input>,
  run: (input: Input, context: ToolContext) => Promise<ToolOutput>,
): Tool {
  return {
    name,
    description,
    parameters,
    async run(call, context) {
      const input = parseArguments(call, parameters);
      if (input.ok) return run(input.value, context);
      const hint = context.wasCutOff ? "\nYour reply was cut off at the output limit: work in smaller pieces." : "";
      return { ok: false, text: clip(input.reason, 2000) + hint };
    },
  };
}

/** A program's argument holds no NUL and at most 128 KiB. */
const argument = z
  .string()
  .refine((text) => text !== "" && !text.includes("\0"), "must not be empty or hold a NUL")
  .refine((text) => Buffer.byteLength(text) < 120_000, "is too long: write it to a file");

const read = tool(
  "read",
  "Read a text file. A long one comes in parts: `offset` is the first line, `limit` the number of lines.",
  z.object({ path: argument, offset: z.coerce.number().optional(), limit: z.coerce.number().optional() }),
  ({ path, offset, limit }, { job, signal }) => readLines(job.workspace, path, { offset, limit }, signal),
);

const write = tool(
  "write",
  "Create or replace a file, and its folders.",
  z.object({ path: argument, content: z.string() }),
  async ({ path, content }, context) => {
    const old = await readWhole(context.job.workspace, path, context.signal);
    if (!old.ok) return save(path, Buffer.from(content), context);
    const keepsMark = old.bytes.toString().startsWith(BYTE_ORDER_MARK) && !content.startsWith(BYTE_ORDER_MARK);
    return save(path, withEndingsOf(old.bytes, keepsMark ? BYTE_ORDER_MARK + content : content), context);
  },
);

const edit = tool(
  "edit",
  "Replace text in a file. `old_string` must match exactly one place.",
  z.object({ path: argument, old_string: z.string().min(1), new_string: z.string() }),
  async ({ path, old_string, new_string }, context) => {
    const file = await readWhole(context.job.workspace, path, context.signal);
    if (!file.ok) return file;
    const { bytes } = file;
    // In a file with both kinds of ending, this place may have either.
    const asGiven = Buffer.from(old_string);
    const isAsGiven = old_string.includes("\n") && bytes.includes(asGiven);
    const encode = (text: string) =>
      isAsGiven && !old_string.includes("\r") ? Buffer.from(text) : withEndingsOf(bytes, text);
    const old = isAsGiven ? asGiven : Buffer.from(old_string.replace(/\r?\n/g, "\r\n"));
    const at = bytes.indexOf(old);
    if (at < 0) return { ok: false, text: `old_string is not in ${path}. It must match exactly, spaces too.` };
    if (at !== bytes.lastIndexOf(old)) {
      return { ok: false, text: `old_string matches several places in ${path}. Add the lines around it.` };
    }
    return save(
      path,
      Buffer.concat([bytes.subarray(0, at), encode(new_string), bytes.subarray(at + old.length)]),
      context,
    );
  },
);

const BYTE_ORDER_MARK = "\ufeff";

/** Models write bare line feeds, whatever the file has. Lines that it already has keep their ending, and new ones get its usual. */
function withEndingsOf(file: Buffer, text: string): Buffer {
  const lines = file
    .toString()
    .split(/(?<=\n)/)
    .filter((line) => line.endsWith("\n"));
  const crlf = lines.filter((line) => line.endsWith("\r\n")).length;
  if (crlf === 0) return Buffer.from(text);
  const usual = 2 * crlf >= lines.length ? "\r\n" : "\n";
  const known = new Map(lines.map((line) => [line.replace(/\r?\n$/, ""), line]));
  const given = text.split(/\r?\n/);
  const last = given.pop();
  return Buffer.from(given.map((words) => (words.trim() && known.get(words)) || words + usual).join("") + last);
}

async function save(path: string, bytes: Buffer, { job, signal }: ToolContext): Promise<ToolOutput> {
  const written = await writeWhole(job.workspace, path, bytes, signal);
  const inRepo = posix.relative("/workspace", posix.resolve("/workspace", path));
  if (!written.ok || inRepo.startsWith("../") || pathInScope(job.brief.scope, inRepo)) return written;
  return {
    ok: true,
    text: `${written.text} It is outside your scope: unless you undo this, the change will be rejected.`,
  };
}

const bash = tool(
  "bash",
  "Run a shell command in /workspace. Each call is a new shell with a new /tmp, and leaves no process running.",
  z.object({ command: argument }),
  async ({ command }, { job, signal }) => {
    const forbidden = forbiddenIn(command, job.forbid);
    if (forbidden) return { ok: false, text: `Refused: "${forbidden}" is forbidden here.` };
    const result = await runSandboxed(job.workspace, {
      argv: ["sh", "-c", 'exec "$(command -v bash || echo sh)" -c "$1"', "sh", command],
      tier: job.brief.type === "research" ? "read" : "execute",
      timeoutMs: job.timeoutMs * COMMAND_SHARE_OF_STEP,
      signal,
    });
    if (result.ended === "sandbox_error") throw new Problem(describeEnd(result));
    const output = clip(result.output, MAX_OUTPUT_CHARS);
    if (result.ended === "exit" && result.exitCode === 0) return { ok: true, text: output || "(no output)" };
    return { ok: false, text: `${output}\n[${describeEnd(result)}]`.trimStart() };
  },
);

function search(places: ["memory", ..."web"[]]): Tool {
  const what = places.length > 1 ? ", or the web" : "";
  return tool(
    "search",
    `Search the notes of earlier work on this repository (memory)${what}.`,
    z.object({ where: z.enum(places).default("memory"), query: z.string().min(1).max(500) }),
    async ({ where, query }, { host }) => {
      const found = await host.search(where, query).catch(ifProblem((problem) => problem));
      if (isProblem(found)) return { ok: false, text: found.message };
      return { ok: true, text: asData(`${where} search`, clip(found, MAX_OUTPUT_CHARS)) };
    },
  );
}

export function toolsFor({ brief, canSearchWeb }: AgentJob): Tool[] {
  if (brief.type === "implementation") return [read, write, edit, bash];
  return [read, bash, search(canSearchWeb ? ["memory", "web"] : ["memory"])];
}

/** Whatever the model got wrong comes back as a result that it can learn from. */
export async function runTool(call: ToolCall, context: ToolContext): Promise<ToolOutput> {
  const tools = toolsFor(context.job);
  const found = tools.find(({ name }) => name === call.name.toLowerCase());
  if (found) return found.run(call, context);
  const names = tools.map(({ name }) => name).join(", ");
  return { ok: false, text: `There is no tool "${call.name.slice(0, 100)}". The tools are: ${names}.` };
}
