// A local server runs a model with a context of its own choosing, often far below the model's.
import getStream from "get-stream";
import { z } from "zod";
import { fetchOutside } from "#shared/base/http.js";
import type { ProviderKind } from "#shared/config/model-schema.js";
import { API_CLIENTS } from "./api-clients.js";
import { parseJson } from "./conversation.js";
import type { Endpoint } from "./endpoint.js";
import { kindOf } from "./providers.js";

/** A first prompt, a few files and a reply. With less, an agent keeps losing what it has read. */
export const USEFUL_CONTEXT_TOKENS = 16_000;
const MAX_BODY_BYTES = 2 ** 20;

type Ask = (path: string, body?: object) => Promise<unknown>;

const tokens = z.number().int().positive();
const runningSchema = z.object({ models: z.array(z.object({ name: z.string(), context_length: tokens })) });
const propsSchema = z.object({ default_generation_settings: z.object({ n_ctx: tokens }) });

const SERVERS: Partial<
  Record<ProviderKind, { read(ask: Ask, model: string): Promise<number | undefined>; remedy: string }>
> = {
  ollama: {
    async read(ask, model) {
      const isIt = ({ name }: { name: string }) => [model, `${model}:latest`].includes(name);
      const running = async () => runningSchema.safeParse(await ask("/api/ps")).data?.models.find(isIt)?.context_length;
      // The context is settled when the model is loaded, which a request without a prompt does.
      return (await running()) ?? (await ask("/api/generate", { model, stream: false }).then(running));
    },
    remedy: "Ollama cuts longer prompts without a word. Start it with OLLAMA_CONTEXT_LENGTH=32768.",
  },
  "llama.cpp": {
    read: async (ask) => propsSchema.safeParse(await ask("/props")).data?.default_generation_settings.n_ctx,
    remedy: "Start llama-server with --ctx-size 32768, and a model that was trained for as much.",
  },
};

function askerOf({ api, apiKey, baseUrl, stallTimeoutMs }: Endpoint, signal: AbortSignal): Ask {
  return async (path, body) => {
    const response = await fetchOutside(baseUrl.replace(/\/v1$/, "") + path, {
      ...(body && { method: "POST", body: JSON.stringify(body) }),
      headers: API_CLIENTS[api].headers(apiKey),
      redirect: "manual",
      signal: AbortSignal.any([signal, AbortSignal.timeout(stallTimeoutMs)]),
    });
    return response.body && parseJson(await getStream(response.body, { maxBuffer: MAX_BODY_BYTES }));
  };
}

/** Undefined for a provider that does not say. It costs no tokens. */
export async function servedContext(endpoint: Endpoint, signal: AbortSignal): Promise<number | undefined> {
  // A server that is down is reported by the request that follows.
  return SERVERS[kindOf(endpoint)]?.read(askerOf(endpoint, signal), endpoint.model).catch(() => undefined);
}

const withoutToolsSchema = z.object({ chat_template_caps: z.object({ supports_tools: z.literal(false) }) });

/** llama.cpp takes a request's tools and leaves them out, if the model's chat template has no place for them. */
export async function droppedToolsWarning(endpoint: Endpoint, signal: AbortSignal): Promise<string | undefined> {
  const props = kindOf(endpoint) === "llama.cpp" && (await askerOf(endpoint, signal)("/props").catch(() => undefined));
  if (!withoutToolsSchema.safeParse(props).success) return undefined;
  return `The chat template of ${endpoint.model} has no tools, so it can change nothing. Use another model, or give llama-server a --chat-template-file.`;
}

/** What to tell the owner of a context that is too small, unless the config shows that they know. */
export function smallContextWarning(endpoint: Endpoint, served: number): string | undefined {
  const { model, context } = endpoint;
  if (context ? context <= served : served >= USEFUL_CONTEXT_TOKENS) return undefined;
  const wanted = context ? `the config says ${context}` : `an agent needs about ${USEFUL_CONTEXT_TOKENS}`;
  const remedy = SERVERS[kindOf(endpoint)]?.remedy ?? "The server cuts longer prompts. Raise its context.";
  return `${model} runs with a context of ${served} tokens, and ${wanted}. ${remedy} Or set context = ${served} to make do.`;
}
