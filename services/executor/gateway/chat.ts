import { z } from "zod";
import { shapeChatRequest } from "#shared/model/chat-request.js";
import { endingOf } from "#shared/model/ending.js";
import {
  type AgentRequest,
  type Dialect,
  HIDDEN_INPUT,
  inlineImageUrl,
  listIn,
  outputLimitField,
  PROVIDER_RUN,
  type ProviderReply,
  partsOf,
  passed,
  refused,
  textIn,
} from "./dialect.js";

const part = z.looseObject({
  type: z.enum(["text", "refusal", "image_url"], HIDDEN_INPUT),
  image_url: z.looseObject({ url: inlineImageUrl }).optional(),
});

const requestSchema = z.object({
  model: z.string(),
  messages: z.array(
    z.looseObject({
      content: partsOf(part).nullish(),
      tool_call_id: z.string().nullish(),
      audio: refused(HIDDEN_INPUT),
    }),
  ),
  tools: z.array(z.looseObject({ type: z.literal("function", PROVIDER_RUN) })).nullish(),
  max_tokens: outputLimitField,
  max_completion_tokens: outputLimitField,
  stream: z.boolean().nullish(),
  n: z.literal(1, "each further choice would get an output limit of its own").nullish(),
  functions: refused("use `tools` instead"),
  web_search_options: refused(PROVIDER_RUN),
  plugins: refused(PROVIDER_RUN),
  models: refused("name one model"),
  prediction: refused("predicted output is billed beyond the output limit"),
  audio: refused("only text can be metered"),
  tool_choice: passed,
  parallel_tool_calls: passed,
  response_format: passed,
  reasoning_effort: passed,
  verbosity: passed,
  temperature: passed,
  top_p: passed,
  frequency_penalty: passed,
  presence_penalty: passed,
  stop: passed,
  seed: passed,
  prompt_cache_key: passed,
});

function describeRequest(body: z.infer<typeof requestSchema>): AgentRequest {
  const { messages, max_tokens, max_completion_tokens, ...settings } = body;
  const imagesIn = ({ content }: (typeof messages)[number]) =>
    listIn(content).flatMap(({ type, image_url }) => (type === "image_url" && image_url ? [image_url.url] : []));
  return {
    model: body.model,
    maxOutputTokens: max_completion_tokens ?? max_tokens ?? undefined,
    input: [{ value: settings, images: [] }, ...messages.map((value) => ({ value, images: imagesIn(value) }))],
    toolResults: messages.flatMap(({ tool_call_id: id, content }) =>
      id ? [{ id, ok: true, text: textIn(content) }] : [],
    ),
    forward: ({ endpoint, maxOutputTokens, lastWord }) =>
      shapeChatRequest(
        {
          ...settings,
          model: endpoint.model,
          messages: lastWord ? [...messages, { role: "user", content: lastWord }] : messages,
          ...(lastWord && body.tools && { tool_choice: "none" }),
          max_tokens: maxOutputTokens,
        },
        endpoint,
      ),
  };
}

const callPiece = z.looseObject({
  index: z.number().nullish(),
  id: z.string().nullish(),
  function: z.looseObject({ name: z.string().nullish(), arguments: z.string().nullish() }).nullish(),
});
const message = z.looseObject({
  content: z.union([z.string(), z.array(z.looseObject({}))]).nullish(),
  reasoning_content: z.string().nullish(),
  reasoning: passed,
  tool_calls: z.array(callPiece).nullish(),
});
const choiceSchema = z.looseObject({
  delta: message.nullish(),
  message: message.nullish(),
  finish_reason: z.string().nullish(),
});
const pieceSchema = z.looseObject({
  choices: z.array(choiceSchema).max(1).nullish(),
  error: passed,
});

/** Joins the pieces of each call. Some servers give every call the same index, or none, so a new id starts a call too. */
function joinCalls(pieces: z.infer<typeof callPiece>[]) {
  const calls: ProviderReply["calls"] = [];
  const positionByIndex = new Map<number | null | undefined, number>();
  const positions = new Map<object, number>();
  for (const piece of pieces) {
    let call = calls[positionByIndex.get(piece.index) ?? -1];
    if (!call || (piece.id && call.id && piece.id !== call.id)) {
      call = { id: "", name: "", input: "" };
      positionByIndex.set(piece.index, calls.push(call) - 1);
    }
    call.id ||= piece.id ?? "";
    call.name ||= piece.function?.name ?? "";
    call.input += piece.function?.arguments ?? "";
    positions.set(piece, positionByIndex.get(piece.index) ?? 0);
  }
  return { calls, positions };
}

function readReply(raw: unknown[]): ProviderReply {
  const pieces = z.array(pieceSchema).parse(raw);
  const choices = pieces.flatMap((piece) => piece.choices ?? []);
  const messages = choices.map((choice) => choice.delta ?? choice.message).filter((each) => each != null);
  // In a body that is not streamed, each entry is a whole call.
  for (const { message } of choices)
    for (const [index, call] of message?.tool_calls?.entries() ?? []) call.index = index;
  const { calls, positions } = joinCalls(messages.flatMap((each) => each.tool_calls ?? []));
  const text = messages.map((each) => textIn(each.content)).join("");
  const reasoning = messages
    .map((each) => each.reasoning_content ?? (typeof each.reasoning === "string" ? each.reasoning : ""))
    .join("");
  const reason = choices.map((choice) => choice.finish_reason || (choice.message && "stop")).findLast(Boolean);
  return {
    text,
    calls,
    bytes: Buffer.byteLength(text + reasoning + calls.map(({ name, input }) => name + input).join("")),
    ending: reason ? endingOf(reason, calls.length > 0) : undefined,
    error: pieces.find((piece) => piece.error)?.error,
    keepCalls(count) {
      for (const each of messages) {
        const numbered = each.tool_calls?.map((piece) => ({ ...piece, index: positions.get(piece) ?? count }));
        const kept = numbered?.filter(({ index }) => index < count);
        each.tool_calls = kept?.length ? kept : undefined;
      }
      for (const choice of choices)
        if (count === 0 && choice.finish_reason === "tool_calls") choice.finish_reason = "stop";
      return pieces;
    },
  };
}

export const chatDialect: Dialect = {
  path: "/chat/completions",
  agentHeaders: [],
  request: requestSchema.transform(describeRequest),
  isHarmless(event) {
    const piece = pieceSchema.safeParse(event).data;
    const isText = ({ delta, finish_reason }: z.infer<typeof choiceSchema>) =>
      delta && !delta.tool_calls?.length && !finish_reason;
    return piece?.choices?.every(isText) === true && !piece.error;
  },
  readReply,
};
