// Models are trained on other agents' tools. A call in their words is clear enough, and correcting it costs a request.
import { z } from "zod";
import { testOneCommand } from "#shared/domain/command.js";
import { parseJson, type ToolCall } from "#shared/model/conversation.js";

/** Each of our names, then the others for it, without their underscores. */
function byOtherName(table: Record<string, string>): Map<string, string> {
  const entries = Object.entries(table);
  return new Map(entries.flatMap(([ours, others]) => [ours, ...others.split(" ")].map((name) => [bare(name), ours])));
}

const bare = (name: string) => name.toLowerCase().replace(/[_-]/g, "");

const TOOLS = byOtherName({
  read: "readfile view viewfile openfile cat",
  write: "writefile writetofile create createfile",
  edit: "editfile multiedit strreplace replace searchreplace replacestringinfile",
  bash: "shell sh exec execute run terminal runcommand execcommand executecommand executebash shellcommand runshellcommand runterminalcmd containerexec",
  finish: "done submit complete finalanswer taskcomplete attemptcompletion",
  search: "searchmemory",
});

const ARGUMENTS = byOtherName({
  path: "filepath file filename absolutepath targetfile",
  content: "contents filetext text",
  old_string: "oldstr oldtext old search",
  new_string: "newstr newtext new replace",
  replace_all: "all",
  offset: "startline linestart",
  command: "cmd script",
  summary: "result message answer",
});

/** Anthropic's editor is one tool, whose `command` says which of ours is meant. */
const EDITOR = /^(strreplace(editor|basededittool)|texteditor)$/;

const fieldsSchema = z.record(z.string(), z.unknown());
type Fields = z.infer<typeof fieldsSchema>;

/** Undefined for a name that is no tool's. */
export function toolNamed(name: string, command?: unknown): string | undefined {
  const own = bare(
    name
      .replace(/^(functions|default_api|tools?)[.:]/, "")
      .replace(/<\|.*/s, "")
      .replaceAll(".", ""),
  );
  return TOOLS.get(EDITOR.test(own) ? bare(String(command ?? "edit")) : own);
}

/** The call as this agent's tools take it. What cannot be understood stays as it is, for the tool to explain. */
export function understood(call: ToolCall): ToolCall {
  const json = parseJson(call.input);
  const given = fieldsSchema.safeParse(typeof json === "string" ? parseJson(json) : json).data;
  const name = toolNamed(call.name, given?.command);
  if (!name || !given) return { ...call, name: name ?? call.name };
  const fields = renamed(given);
  return { ...call, name, input: JSON.stringify(SHAPES[name]?.(fields) ?? fields) };
}

function renamed(fields: Fields): Fields {
  const given = Object.entries(fields).filter(([, value]) => value !== null);
  const others = given.map(([key, value]) => [ARGUMENTS.get(bare(key)) ?? key, value]);
  return Object.fromEntries([...others, ...given.filter(([key]) => ARGUMENTS.get(bare(key)) === key)]);
}

const SHAPES: Record<string, (fields: Fields) => Fields> = {
  edit({ edits, command: _, ...one }) {
    const list = typeof edits === "string" ? parseJson(edits) : (edits ?? one);
    const withPath = (each: unknown) => ({ path: one.path, ...renamed(fieldsSchema.catch({}).parse(each)) });
    return { edits: [list].flat().map(withPath) };
  },
  write: ({ path, content }) => ({ path, content }),
  read({ path, offset, limit, end_line, view_range }) {
    const [first = offset, last = end_line] = Array.isArray(view_range) ? view_range : [];
    return {
      path,
      offset: first,
      limit: limit ?? (Number(last) > 0 ? Number(last) - Number(first ?? 1) + 1 : undefined),
    };
  },
  bash({ command }) {
    const quoted = (word: unknown) => testOneCommand("{name}", String(word));
    return {
      command: Array.isArray(command) ? (command.length > 1 ? command.map(quoted) : command).join(" ") : command,
    };
  },
  finish: ({ command, ...rest }) => ({ check: command, ...rest }),
};
