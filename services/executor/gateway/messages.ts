import { z } from "zod";
import { endingOf } from "#shared/model/ending.js";
import type { Endpoint } from "#shared/model/endpoint.js";
import { effortOf, kindOf } from "#shared/model/providers.js";
import {
  type AgentRequest,
  type Dialect,
  HIDDEN_INPUT,
  listIn,
  outputLimitField,
  PROVIDER_RUN,
  type ProviderReply,
  partsOf,
  passed,
  refused,
  textIn,
} from "./dialect.js";

/** The API's least thinking budget. A budget must also be below the output limit. */
const MIN_THINKING_TOKENS = 1024;

/** Anthropic defines some tools that the client runs; the rest of its typed tools run on its servers. */
const CLIENT_TOOL = /^(custom$|(bash|text_editor|computer|memory)_\d)/;

const source = z.looseObject({ type: z.literal("base64", HIDDEN_INPUT), data: z.string() }).optional();
const resultPart = z.looseObject({ type: z.enum(["text", "image", "tool_reference"], HIDDEN_INPUT), source });
const part = z.looseObject({
  type: z.enum(["text", "image", "tool_use", "tool_result", "thinking", "redacted_thinking"], HIDDEN_INPUT),
  source,
  tool_use_id: z.string().optional(),
  is_error: z.boolean().nullish(),
  content: partsOf(resultPart).nullish(),
});

const requestSchema = z.object({
  model: z.string(),
  messages: z.array(z.looseObject({ content: partsOf(part) })),
  tools: z.array(z.looseObject({ type: z.string().regex(CLIENT_TOOL, PROVIDER_RUN).nullish() })).nullish(),
  max_tokens: outputLimitField,
  thinking: z.looseObject({ type: z.string(), budget_tokens: z.number().optional() }).nullish(),
  context_management: z
    .object({
      edits: z.array(z.looseObject({ type: z.string().startsWith("clear_", "compaction is a hidden request") })),
    })
    .nullish(),
  mcp_servers: z.array(z.unknown()).max(0, PROVIDER_RUN).nullish(),
  container: refused(PROVIDER_RUN),
  fallbacks: refused("name one model"),
  system: passed,
  stream: passed,
  tool_choice: passed,
  output_config: z.looseObject({}).nullish(),
  cache_control: passed,
  temperature: passed,
  top_p: passed,
  top_k: passed,
  stop_sequences: passed,
});
type Body = z.infer<typeof requestSchema>;

function thinkingWithin(maxOutputTokens: number, { thinking, context_management }: Body) {
  if (!thinking?.budget_tokens || thinking.budget_tokens < maxOutputTokens) return { thinking, context_management };
  if (maxOutputTokens > MIN_THINKING_TOKENS) {
    const budget_tokens = Math.max(MIN_THINKING_TOKENS, Math.floor(maxOutputTokens / 2));
    return { thinking: { ...thinking, budget_tokens }, context_management };
  }
  // An edit that clears thinking is refused once thinking is off.
  return { thinking: { type: "disabled" }, context_management: undefined };
}

/** The configured effort, and Anthropic's automatic caching for an agent that sets no marks of its own. */
function ownSettings(endpoint: Endpoint, body: Body) {
  const effort = effortOf(endpoint);
  const lacksMarks = kindOf(endpoint) === "anthropic" && !JSON.stringify(body).includes('"cache_control":');
  return {
    ...(lacksMarks && { cache_control: { type: "ephemeral" } }),
    ...(effort === "none" && { thinking: { type: "disabled" }, context_management: undefined }),
    ...(effort && effort !== "none" && { output_config: { ...body.output_config, effort } }),
  };
}

function describeRequest(body: Body): AgentRequest {
  const { messages, max_tokens, ...settings } = body;
  const imagesIn = ({ content }: Body["messages"][number]) =>
    listIn(content)
      .flatMap((each) => [each, ...listIn(each.content)])
      .flatMap(({ type, source }) => (type === "image" && source ? [source.data] : []));
  return {
    model: body.model,
    maxOutputTokens: max_tokens ?? undefined,
    input: [{ value: settings, images: [] }, ...messages.map((value) => ({ value, images: imagesIn(value) }))],
    toolResults: messages
      .flatMap(({ content }) => listIn(content))
      .flatMap(({ tool_use_id: id, is_error, content }) => (id ? [{ id, ok: !is_error, text: textIn(content) }] : [])),
    forward: ({ endpoint, maxOutputTokens, lastWord }) => ({
      ...settings,
      model: endpoint.model,
      messages: lastWord ? [...messages, { role: "user", content: lastWord }] : messages,
      ...(lastWord && body.tools && { tool_choice: { type: "none" } }),
      max_tokens: maxOutputTokens,
      ...thinkingWithin(maxOutputTokens, body),
      ...ownSettings(endpoint, body),
    }),
  };
}

const optionalText = z.string().nullish();
const block = z.looseObject({
  type: z.string(),
  id: optionalText,
  name: optionalText,
  text: optionalText,
  thinking: optionalText,
  input: passed,
});
const messageSchema = z.looseObject({
  content: z.array(block).nullish(),
  stop_reason: optionalText,
});

/** An event, or else the message itself. */
const pieceSchema = messageSchema.extend({
  type: z.string().optional(),
  index: z.number().optional(),
  message: messageSchema.optional(),
  content_block: block.optional(),
  delta: z
    .looseObject({ text: optionalText, thinking: optionalText, partial_json: optionalText, stop_reason: optionalText })
    .optional(),
  error: passed,
});

/** Whatever is not known to be words counts, so that a new kind of call cannot slip through. */
function isCall({ type }: z.infer<typeof block>): boolean {
  return type !== "text" && type !== "thinking" && type !== "redacted_thinking";
}

function blocksIn(pieces: z.infer<typeof pieceSchema>[]) {
  const whole = pieces.flatMap((piece) => piece.content ?? piece.message?.content ?? []);
  const started = pieces.flatMap(({ index = 0, content_block }) =>
    content_block ? [[index, content_block] as const] : [],
  );
  return [...whole.entries(), ...started].map(([index, block]) => {
    const deltas = pieces.flatMap((piece) => (piece.index === index && piece.delta ? [piece.delta] : []));
    const streamed = deltas.map(({ text, thinking, partial_json }) => text ?? thinking ?? partial_json ?? "").join("");
    const text = isCall(block)
      ? streamed || JSON.stringify(block.input ?? {})
      : (block.text ?? block.thinking ?? "") + streamed;
    return { index, block, text };
  });
}

function readReply(raw: unknown[]): ProviderReply {
  const pieces = z.array(pieceSchema).parse(raw);
  const blocks = blocksIn(pieces);
  const calls = blocks.filter(({ block }) => isCall(block));
  const endings = pieces.map((piece) => piece.delta ?? piece).filter(({ stop_reason }) => stop_reason);
  const reason = endings.at(-1)?.stop_reason;
  return {
    text: blocks.map(({ block, text }) => (block.type === "text" ? text : "")).join(""),
    calls: calls.map(({ block, text }) => ({ id: block.id ?? "", name: block.name ?? block.type, input: text })),
    bytes: Buffer.byteLength(blocks.map(({ text }) => text).join("")),
    ending: reason ? endingOf(reason, calls.length > 0) : undefined,
    error: pieces.find((piece) => piece.error)?.error,
    // Everything after the first call that goes is dropped with it, which leaves no gap in the numbering.
    keepCalls(count) {
      const end = calls[count]?.index ?? Number.POSITIVE_INFINITY;
      for (const piece of pieces) {
        const message = piece.message ?? piece;
        message.content &&= message.content.filter((_, index) => index < end);
      }
      for (const ending of endings)
        if (count === 0 && ending.stop_reason === "tool_use") ending.stop_reason = "end_turn";
      return pieces.map((piece) => ((piece.index ?? -1) < end ? piece : undefined));
    },
  };
}

export const messagesDialect: Dialect = {
  path: "/messages",
  agentHeaders: ["anthropic-version", "anthropic-beta"],
  request: requestSchema.transform(describeRequest),
  isHarmless(event) {
    const piece = pieceSchema.safeParse(event).data;
    if (piece?.content_block) return !isCall(piece.content_block);
    if (piece?.message) return !piece.message.content?.length;
    return /^(ping|content_block_(delta|stop))$/.test(piece?.type ?? "");
  },
  readReply,
};
