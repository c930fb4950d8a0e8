import { z } from "zod";
import { cacheKeyOf } from "#shared/model/chat-request.js";
import { endingOf } from "#shared/model/ending.js";
import { effortOf, takesCacheKey } from "#shared/model/providers.js";
import { jsonBytes } from "#shared/model/tokens.js";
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

const STORED_STATE = "input that the provider has stored cannot be metered, so send the whole conversation";

const ownTool = z.looseObject({ type: z.enum(["function", "custom"], PROVIDER_RUN) });
const tool = z.discriminatedUnion(
  "type",
  [
    ownTool,
    z.looseObject({ type: z.enum(["local_shell", "apply_patch"]) }),
    z.looseObject({ type: z.literal("namespace"), tools: z.array(ownTool) }),
    z.looseObject({ type: z.literal("tool_search"), execution: z.literal("client", PROVIDER_RUN) }),
    z.looseObject({
      type: z.literal("shell"),
      environment: z.looseObject({ type: z.literal("local", PROVIDER_RUN) }).nullish(),
    }),
  ],
  PROVIDER_RUN,
);

const part = z.looseObject({
  // The part in which a shell call reports its output has no type.
  type: z
    .enum(["input_text", "output_text", "reasoning_text", "text", "refusal", "input_image"], HIDDEN_INPUT)
    .optional(),
  image_url: inlineImageUrl.optional(),
  file_id: refused(HIDDEN_INPUT),
});

const inputItem = z
  .looseObject({
    type: z.string().nullish(),
    role: z.string().optional(),
    call_id: z.string().nullish(),
    content: partsOf(part).nullish(),
    output: partsOf(part).nullish(),
    tools: z.array(tool).nullish(),
  })
  // An item with neither type nor role is read as a reference.
  .refine(({ type, role }) => (type ? type !== "item_reference" : role), STORED_STATE);

const requestSchema = z.object({
  model: z.string(),
  input: partsOf(inputItem),
  tools: z.array(tool).nullish(),
  max_output_tokens: outputLimitField,
  background: refused("a background response would outlive its metering"),
  previous_response_id: refused(STORED_STATE),
  conversation: refused(STORED_STATE),
  prompt: refused(STORED_STATE),
  instructions: passed,
  stream: passed,
  include: passed,
  reasoning: z.looseObject({}).nullish(),
  text: passed,
  tool_choice: passed,
  parallel_tool_calls: passed,
  temperature: passed,
  top_p: passed,
  truncation: passed,
  prompt_cache_key: passed,
});

function describeRequest(body: z.infer<typeof requestSchema>): AgentRequest {
  const { input, max_output_tokens, ...settings } = body;
  const items: z.infer<typeof inputItem>[] = typeof input === "string" ? [{ role: "user", content: input }] : input;
  const imagesIn = ({ content, output }: (typeof items)[number]) =>
    [...listIn(content), ...listIn(output)].flatMap(
      ({ type, image_url }) => (type === "input_image" && image_url) || [],
    );
  return {
    model: body.model,
    maxOutputTokens: max_output_tokens ?? undefined,
    input: [{ value: settings, images: [] }, ...items.map((value) => ({ value, images: imagesIn(value) }))],
    toolResults: items.flatMap(({ type, call_id: id, output }) =>
      id && type?.endsWith("_output") ? [{ id, ok: true, text: textIn(output) }] : [],
    ),
    forward: ({ endpoint, maxOutputTokens, lastWord }) => ({
      ...settings,
      model: endpoint.model,
      input: lastWord ? [...items, { role: "user", content: lastWord }] : items,
      ...(lastWord && body.tools && { tool_choice: "none" }),
      max_output_tokens: maxOutputTokens,
      store: false,
      ...(endpoint.effort && { reasoning: { ...body.reasoning, effort: effortOf(endpoint) } }),
      ...(takesCacheKey(endpoint, "responses") && {
        prompt_cache_key: body.prompt_cache_key ?? cacheKeyOf(body.instructions, body.tools),
      }),
    }),
  };
}

const outputItem = z.looseObject({
  type: z.string(),
  id: z.string().nullish(),
  call_id: z.string().nullish(),
  name: z.string().nullish(),
  content: z.array(z.looseObject({})).nullish(),
});
type OutputItem = z.infer<typeof outputItem>;

const responseSchema = z.looseObject({
  status: z.string().nullish(),
  output: z.array(outputItem).nullish(),
  error: passed,
  incomplete_details: z.looseObject({ reason: z.string().nullish() }).nullish(),
});

/** An event, or else the response itself. */
const pieceSchema = responseSchema.extend({
  type: z.string().optional(),
  output_index: z.number().optional(),
  item: outputItem.optional(),
  delta: passed,
  response: responseSchema.optional(),
});

/** Whatever is not known to be words counts, so that a new kind of call cannot slip through. */
function isCall({ type }: OutputItem): boolean {
  return type !== "message" && type !== "reasoning";
}

function callOf(item: OutputItem): ProviderReply["calls"][number] {
  const input = item.arguments ?? item.input ?? item.action ?? item.operation ?? "";
  const id = item.call_id ?? item.id ?? "";
  return { id, name: item.name ?? item.type, input: typeof input === "string" ? input : JSON.stringify(input) };
}

function readReply(raw: unknown[]): ProviderReply {
  const pieces = z.array(pieceSchema).parse(raw);
  const responses = pieces.map((piece) => (piece.type ? piece.response : piece)).filter((each) => each != null);
  const last = responses.at(-1);
  const itemByIndex = new Map<number, OutputItem>(last?.output?.entries());
  for (const { item, output_index } of pieces) if (item) itemByIndex.set(output_index ?? 0, item);
  const items = [...itemByIndex].sort(([a], [b]) => a - b);
  const calls = items.filter(([, item]) => isCall(item));
  const text = items.map(([, { type, content }]) => (type === "message" ? textIn(content) : "")).join("");
  const streamed = pieces.map(({ delta }) => (typeof delta === "string" ? delta : "")).join("");
  const reason = { completed: "stop", incomplete: last?.incomplete_details?.reason ?? "length" }[last?.status ?? ""];
  return {
    text,
    calls: calls.map(([, item]) => callOf(item)),
    bytes: Buffer.byteLength(streamed) || (items.length && jsonBytes(items)),
    ending: reason ? endingOf(reason, calls.length > 0) : undefined,
    error: last?.error ?? pieces.find(({ type }) => type === "error"),
    // Everything after the first call that goes is dropped with it, which leaves no gap in the numbering.
    keepCalls(count) {
      const end = calls[count]?.[0] ?? Number.POSITIVE_INFINITY;
      for (const response of responses) response.output &&= response.output.filter((_, index) => index < end);
      return pieces.map((piece) => ((piece.output_index ?? (piece.item ? 0 : -1)) < end ? piece : undefined));
    },
  };
}

const HARMLESS_EVENT = /^response\.(created|in_progress|output_text|content_part|reasoning)/;

export const responsesDialect: Dialect = {
  path: "/responses",
  agentHeaders: [],
  request: requestSchema.transform(describeRequest),
  isHarmless(event) {
    const piece = pieceSchema.safeParse(event).data;
    return piece?.item ? !isCall(piece.item) : HARMLESS_EVENT.test(piece?.type ?? "");
  },
  readReply,
};
