// Small models, and servers with the wrong template, write a tool call into the reply's text.
import { z } from "zod";
import { hashOf } from "#shared/base/hash.js";
import { parseJson, type Reply, textOf, toolCallsOf } from "./conversation.js";

interface WrittenCall {
  name: string;
  input: string;
}

const fields = z.record(z.string(), z.unknown());
const given = z.union([fields.transform((value) => JSON.stringify(value)), z.string()]).optional();
const namedCall = z
  .object({ name: z.string(), arguments: given, parameters: given, input: given })
  .transform(({ name, ...rest }) => ({ name, input: rest.arguments ?? rest.parameters ?? rest.input }))
  .pipe(z.object({ name: z.string(), input: z.string() }));
const oneCall = z.union([namedCall, z.object({ function: namedCall }).transform((call) => call.function)]);
const jsonCalls = z.union([z.array(oneCall), oneCall.transform((call) => [call])]).catch([]);

/** A model may also make up the result of a call that it never made. */
const CALL_MARK =
  /<tool_(call|response|result)>|<function[=_]|<invoke name=|\[TOOL_CALLS\]|<\|python_tag\|>|<｜tool▁call/;
const TAGGED_JSON = /(?:<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>)([\s\S]*?)(?=<\/?tool_call>|$)/g;
const XML_CALL = /<(?:function=|invoke name=")([\w.-]+)"?>([\s\S]*?)<\/(?:function|invoke)>/g;
const XML_PARAMETER = /<parameter(?:=| name=")(\w+)"?>\n?([\s\S]*?)\n?<\/parameter>/g;
const MAX_TEXT_CHARS = 100_000;

function callsIn(text: string): WrittenCall[] {
  const asXml = [...text.matchAll(XML_CALL)].map(([, name = "", body = ""]) => {
    const parameters = [...body.matchAll(XML_PARAMETER)].map(([, key, value]) => [key, value]);
    return { name, input: parameters.length > 0 ? JSON.stringify(Object.fromEntries(parameters)) : body.trim() };
  });
  const tagged = [...text.matchAll(TAGGED_JSON)].map(([, json = ""]) => json);
  // Untagged JSON counts only where the reply ends with it. Elsewhere it is more likely an example.
  const fenced = text.endsWith("```") ? [...text.matchAll(/```\w*\n([\s\S]*?)```/g)].map(([, json = ""]) => json) : [];
  const bare = text.slice(Math.max(0, text.search(/^[[{]/m)));
  const candidates = tagged.length > 0 ? tagged : [...fenced, bare];
  return asXml.length > 0 ? asXml : candidates.flatMap((json) => jsonCalls.parse(parseJson(json)));
}

/** Turns calls in a reply's text into real ones. One that is begun and cannot be read makes the reply `garbled`. */
export function withWrittenCalls(reply: Reply, isTool: (name: string) => boolean): Reply {
  const text = textOf(reply).trim();
  if (toolCallsOf(reply).length > 0 || text.length > MAX_TEXT_CHARS) return reply;
  // A mark that is quoted as code is only being talked about.
  const isMarked = CALL_MARK.test(text.replace(/`[^`\n]+`/g, ""));
  const calls = callsIn(text).filter(({ name }) => isMarked || isTool(name));
  if (calls.length === 0) {
    const name = /(?:^|\n)[[\s]*\{\s*"(?:name|tool)": *"([\w.-]+)"|^(\w+)\(.*\)$/s.exec(text)?.slice(1).find(Boolean);
    const isBegun = isMarked || (name !== undefined && isTool(name) && /[})\]`]$/.test(text));
    return isBegun && !reply.cut_off ? { ...reply, garbled: true } : reply;
  }
  const parts = calls.map((call, index) => ({
    type: "tool_call" as const,
    id: hashOf([reply.prompt_tokens, text, index], 9),
    ...call,
  }));
  // The text goes, or every later request would hold each call twice.
  return { ...reply, garbled: undefined, parts: [...reply.parts.filter(({ type }) => type !== "text"), ...parts] };
}
