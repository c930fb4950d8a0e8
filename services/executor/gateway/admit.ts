import type { IncomingMessage } from "node:http";
import { toDotPath } from "zod/v4/core";
import { nestsBeyond } from "#shared/base/json-nesting.js";
import { clip } from "#shared/base/text.js";
import { parseJson } from "#shared/model/conversation.js";
import { HIDDEN_PROMPT_TOKENS } from "#shared/model/tokens.js";
import type { AgentRequest, Dialect, InputSegment } from "./dialect.js";

/** Anthropic's own limit, and far more than any context window holds. */
const MAX_REQUEST_BYTES = 32 * 1024 * 1024;
const MAX_NESTING = 199;

type RequestReading = { ok: true; request: AgentRequest; segments: SizedSegment[] } | { ok: false; reason: string };

/** Reads an agent's request, and lets in only what can be metered. */
export async function admit(
  incoming: IncomingMessage,
  dialect: Dialect,
  models: Map<string, string>,
): Promise<RequestReading> {
  const refuse = (reason: string) => ({ ok: false as const, reason: clip(reason, 1000) });
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of incoming) {
      bytes += chunk.length;
      if (bytes <= MAX_REQUEST_BYTES) chunks.push(chunk);
    }
  } catch {
    return refuse("the request broke off");
  }
  if (bytes > MAX_REQUEST_BYTES) return refuse(`the request is larger than ${MAX_REQUEST_BYTES / 2 ** 20} MiB`);
  const json = parseJson(Buffer.concat(chunks).toString());
  if (json === undefined) return refuse("the request is not JSON");
  if (nestsBeyond(json, MAX_NESTING)) return refuse("the request is nested too deeply");

  const parsed = dialect.request.safeParse(json);
  if (!parsed.success) {
    return refuse(parsed.error.issues.map(({ path, message }) => `${toDotPath(path)}: ${message}`).join("; "));
  }
  const request = parsed.data;
  const model = models.get(request.model);
  if (!model) {
    const allowed = [...new Set(models.values())].join(", ");
    return refuse(`the model "${request.model}" is not one of the provider's \`models\` (${allowed})`);
  }
  return { ok: true, request: { ...request, model }, segments: sizeSegments(request.input) };
}

/** Providers scale an image down, which on current models keeps it below this. */
const IMAGE_TOKENS = 8000;

export interface SizedSegment {
  json: string;
  bytes: number;
}

/** The last request whose size the provider reported. */
export interface KnownInput {
  segments: SizedSegment[];
  tokens: number;
}

function sizeSegments(input: InputSegment[]): SizedSegment[] {
  return input.map(({ value, images }) => {
    const json = JSON.stringify(value);
    const bytes = images.reduce((sum, data) => sum - data.length + IMAGE_TOKENS, Buffer.byteLength(json));
    // Agents move their cache marks on with each request, which changes nothing that the model reads.
    return { json: json.replace(/,?"cache_control":\{"type":"ephemeral"(,"ttl":"\w\w")?\}/g, ""), bytes };
  });
}

export function bytesOf(segments: SizedSegment[]): number {
  return segments.reduce((sum, { bytes }) => sum + bytes, 0);
}

/**
 * At most a token a byte. What a request repeats of the last one cannot be more than all of that one, so a growing
 * conversation is bounded closely. An agent may send anything, so the repetition is checked, never assumed.
 */
export function inputBound(segments: SizedSegment[], known: KnownInput | undefined): number {
  const fromScratch = bytesOf(segments) + HIDDEN_PROMPT_TOKENS;
  const firstNew = segments.findIndex(({ json }, index) => json !== known?.segments[index]?.json);
  if (!known || firstNew === 0) return fromScratch;
  return Math.min(fromScratch, known.tokens + bytesOf(firstNew < 0 ? [] : segments.slice(firstNew)));
}
