import { posix } from "node:path";
import { z } from "zod";
import { ifProblem, isProblem, Problem } from "#shared/base/problem.js";
import { clip } from "#shared/base/text.js";
import { forbiddenIn } from "#shared/domain/command.js";
import { pathInScope } from "#shared/domain/scope.js";
import { aroundErrors, failureText, withoutColour } from "#shared/ecosystems/failure-text.js";
import { readInventory, totalOf } from "#shared/judge/checks/inventory.js";
import { asData, parseArguments, type ToolCall, type ToolSpec } from "#shared/model/conversation.js";
import { describeEnd, runSandboxed } from "#shared/sandbox/run.js";
import { type Edit, edited, rewritten } from "./edits.js";
import { readLines, readWhole, type ToolOutput, writeWhole } from "./files.js";
import { finishSchema } from "./finish.js";
import type { AgentHost, AgentJob } from "./job.js";

/** Every later request sends a result again, so its size is paid for many times. */
const MAX_OUTPUT_CHARS = 12_000;
const MAX_FAILURES_CHARS = 7000;
const SHORT_OUTPUT_CHARS = 2000;
const MAX_EDITS = 50;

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
    return save(path, old.ok ? rewritten(old.bytes, content) : Buffer.from(content), context);
  },
);

const editSchema = z.object({ path: argument, old_string: z.string().min(1), new_string: z.string() });
/** Models that know `replace_all` from elsewhere may use it. The others need not pay to be told of it. */
const editsSchema = z.object({
  edits: z
    .array(editSchema.extend({ replace_all: z.boolean().optional() }))
    .min(1)
    .max(MAX_EDITS),
});

const edit: Tool = {
  ...tool("edit", "", editsSchema, ({ edits }, context) => makeEdits(edits, context)),
  description: "Replace text in files: all edits in order, or none. Each `old_string` must match exactly one place.",
  parameters: z.object({ edits: z.array(editSchema) }),
};

async function makeEdits(edits: Edit[], context: ToolContext): Promise<ToolOutput> {
  const { job, signal } = context;
  const files = new Map<string, { path: string; before: Buffer; after: Buffer }>();
  async function make(edit: Edit): Promise<string | undefined> {
    const { path } = edit;
    const known = files.get(inRepo(path));
    const read = known ? { ok: true as const, bytes: known.after } : await readWhole(job.workspace, path, signal);
    if (!read.ok) return read.text;
    const after = edited(read.bytes, edit);
    if (typeof after === "string") return after;
    files.set(inRepo(path), { path, before: known?.before ?? read.bytes, after });
    return undefined;
  }
  const refusal = (faults: string[]) => {
    const lead = edits.length > 1 ? ["No edit was made. Send them all again."] : [];
    return { ok: false, text: clip([...lead, ...faults].join("\n"), MAX_OUTPUT_CHARS) };
  };

  const faults: string[] = [];
  for (const [index, edit] of edits.entries()) {
    const fault = await make(edit);
    if (fault) faults.push(edits.length > 1 ? `Edit ${index + 1}: ${fault}` : fault);
  }
  if (faults.length > 0) return refusal(faults);

  const saved: string[] = [];
  for (const { path, after } of files.values()) {
    const { ok, text } = await save(path, after, context);
    saved.push(text);
    if (ok) continue;
    // An abort must not leave half of the edits made.
    for (const file of [...files.values()].slice(0, saved.length))
      await writeWhole(job.workspace, file.path, file.before, new AbortController().signal);
    return refusal([text]);
  }
  return { ok: true, text: saved.join(" ") };
}

const inRepo = (path: string) => posix.relative("/workspace", posix.resolve("/workspace", path));

async function save(path: string, bytes: Buffer, { job, signal }: ToolContext): Promise<ToolOutput> {
  const written = await writeWhole(job.workspace, path, bytes, signal);
  if (!written.ok || inRepo(path).startsWith("../") || pathInScope(job.brief.scope, inRepo(path))) return written;
  return {
    ok: true,
    text: `${written.text} It is outside your scope: unless you undo this, the change will be rejected.`,
    needsAttention: true,
  };
}

const bash = tool(
  "bash",
  "Run a shell command in /workspace. Each call is a new shell with a new /tmp, and leaves no process running.",
  z.object({ command: argument }),
  ({ command }, context) => runShell(command, context),
);

async function runShell(command: string, { job, signal }: ToolContext): Promise<ToolOutput> {
  const forbidden = forbiddenIn(command, job.forbid);
  if (forbidden) return { ok: false, text: `Refused: "${forbidden}" is forbidden here.` };
  const result = await runSandboxed(job.workspace, {
    argv: ["sh", "-c", 'exec "$(command -v bash || echo sh)" -c "$1"', "sh", command],
    tier: job.brief.type === "research" ? "read" : "execute",
    services: "wanted",
    timeoutMs: job.timeoutMs * COMMAND_SHARE_OF_STEP,
    signal,
  });
  if (result.ended === "sandbox_error") throw new Problem(describeEnd(result));
  const output = shortOutput(result.output);
  if (result.ended === "exit" && result.exitCode === 0) return { ok: true, text: output || "(no output)" };
  return { ok: false, text: `${output}\n[${describeEnd(result)}]`.trimStart() };
}

/** Of a long run of tests, the failures and the count. Anything else may be a file's text, so it is cut only if it must be. */
function shortOutput(raw: string): string {
  const output = withoutColour(raw);
  const tests = output.length > SHORT_OUTPUT_CHARS ? readInventory(output) : [];
  const [passed, failed] = [totalOf(tests, "passed"), totalOf(tests, "failed", "broken")];
  if (passed + failed === 0) return aroundErrors(output, MAX_OUTPUT_CHARS);
  const text = failureText(output, failed > 0 ? MAX_FAILURES_CHARS : SHORT_OUTPUT_CHARS, SHORT_OUTPUT_CHARS);
  return `${text}\n[Passing tests are left out: ${passed}. Failed: ${failed}.]`;
}

/** The loop answers a `finish` that has no check to run. */
const finish = tool(
  "finish",
  "End your work, if this reply's other calls succeed and the shell command `check` passes. Otherwise you see why, and go on.",
  finishSchema,
  async ({ check }, context) => {
    const command = argument.safeParse(check).data;
    const ran = command ? await runShell(command, context) : { ok: false, text: "`check` is no usable command." };
    return ran.ok
      ? { ok: true, text: "The check passed. Finished." }
      : { ok: false, text: `Not finished: the check failed.\n${ran.text}` };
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
  if (brief.type === "implementation") return [read, write, edit, bash, finish];
  return [read, bash, search(canSearchWeb ? ["memory", "web"] : ["memory"])];
}

/** Whatever the model got wrong comes back as a result that it can learn from. */
export async function runTool(call: ToolCall, context: ToolContext): Promise<ToolOutput> {
  const tools = toolsFor(context.job);
  const found = tools.find(({ name }) => name === call.name);
  if (found) return found.run(call, context);
  const names = tools.map(({ name }) => name).join(", ");
  return { ok: false, text: `There is no tool "${call.name.slice(0, 100)}". The tools are: ${names}.` };
}
