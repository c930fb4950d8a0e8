import { z } from "zod";
import type { Ending } from "#shared/model/ending.js";
import type { Endpoint } from "#shared/model/endpoint.js";

/** What the gateway must know of one model API. */
export interface Dialect {
  /** Below the base URL. The gateway serves no other route. */
  path: string;
  /** The few of the agent's headers that are passed on. */
  agentHeaders: string[];
  /** Refuses what cannot be metered, and drops every field that it does not know. */
  request: z.ZodType<AgentRequest>;
  /** True for a stream event that may reach the agent before the reply is metered: it starts no tool and ends nothing. */
  isHarmless(event: unknown): boolean;
  /** `pieces` are the events of a stream, or else the one body. Throws if it cannot tell what they hold. */
  readReply(pieces: unknown[]): ProviderReply;
}

export interface AgentRequest {
  model: string;
  maxOutputTokens: number | undefined;
  /** Everything that the model reads, in the order in which a conversation grows. */
  input: InputSegment[];
  toolResults: { id: string; ok: boolean; text: string }[];
  /** The body to send on. `lastWord` is added to the conversation, and turns the tools off. */
  forward(options: { endpoint: Endpoint; maxOutputTokens: number; lastWord: string | undefined }): object;
}

export interface InputSegment {
  value: unknown;
  /** The data of the inline images within `value`, whose cost does not go by their length. */
  images: string[];
}

export interface ProviderReply {
  text: string;
  calls: { id: string; name: string; input: string }[];
  /** The size of everything generated, reasoning included. */
  bytes: number;
  /** Unset if it broke off. */
  ending: Ending | undefined;
  error: unknown;
  /** The pieces again, with only the first `count` calls. A piece that goes leaves `undefined` in its place. */
  keepCalls(count: number): unknown[];
}

/** A field that is passed on unread. */
export const passed = z.unknown().optional();

export const outputLimitField = z.number().int().positive().nullish();

/** A field that asks for something the gateway cannot meter. */
export function refused(why: string) {
  return z.literal([null, false], why).optional();
}

export const PROVIDER_RUN = "tools that the provider runs are not allowed";
export const HIDDEN_INPUT = "only text and inline images can be metered, so send the content itself";

export const inlineImageUrl = z.string().startsWith("data:image/", HIDDEN_INPUT);

/** Content as all three APIs write it: a string, or parts of which some have text. */
export function textIn(content: string | object[] | null | undefined): string {
  if (!Array.isArray(content)) return content ?? "";
  return content.map((part) => ("text" in part && typeof part.text === "string" ? part.text : "")).join("");
}

/** Lets a string stand for one text part, without the vague error of a union. */
export function partsOf<Part extends z.ZodType>(part: Part) {
  const parts = z.array(part);
  return z.unknown().transform((content, context): string | z.output<Part>[] => {
    if (typeof content === "string") return content;
    const parsed = parts.safeParse(content);
    for (const { message, path } of parsed.error?.issues ?? []) context.addIssue({ code: "custom", message, path });
    return parsed.data ?? z.NEVER;
  });
}

export function listIn<Part>(content: string | Part[] | null | undefined): Part[] {
  return Array.isArray(content) ? content : [];
}
