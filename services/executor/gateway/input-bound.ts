import { HIDDEN_PROMPT_TOKENS } from "#shared/model/tokens.js";
import type { InputSegment } from "./dialect.js";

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

export function sizeSegments(input: InputSegment[]): SizedSegment[] {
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
