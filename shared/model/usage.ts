// What a provider says that a request has cost. The built-in agent, the Observer and the gateway all read it here.
import { z } from "zod";
import type { TokenCount } from "#shared/domain/budget.js";

/** Makes a figure safe for the ledger, whatever was sent. */
const count = z.coerce
  .number()
  .transform((value) => Math.min(Math.max(0, Math.ceil(value)), 1e9))
  .catch(0);

const details = z
  .object({ cached_tokens: count, cache_write_tokens: count, reasoning_tokens: count })
  .catch({ cached_tokens: 0, cache_write_tokens: 0, reasoning_tokens: 0 });

/** Every API's names at once, since servers mix them. */
const usageSchema = z
  .object({
    prompt_tokens: count,
    input_tokens: count,
    completion_tokens: count,
    output_tokens: count,
    total_tokens: count,
    reasoning_tokens: count,
    cached_tokens: count,
    prompt_cache_hit_tokens: count,
    cache_read_input_tokens: count,
    cache_creation_input_tokens: count,
    prompt_tokens_details: details,
    input_tokens_details: details,
    completion_tokens_details: details,
    output_tokens_details: details,
  })
  .transform((usage) => {
    const inputDetails = [usage.prompt_tokens_details, usage.input_tokens_details];
    const outputDetails = [usage, usage.completion_tokens_details, usage.output_tokens_details];
    // Anthropic alone counts the cache beside `input_tokens`, and not within it.
    const beside = usage.cache_read_input_tokens + usage.cache_creation_input_tokens;
    return {
      input: usage.prompt_tokens || usage.input_tokens,
      beside: usage.prompt_tokens ? 0 : beside,
      cached: Math.max(
        ...[usage, ...inputDetails].map((each) => each.cached_tokens),
        usage.prompt_cache_hit_tokens,
        usage.cache_read_input_tokens,
      ),
      written: Math.max(...inputDetails.map((each) => each.cache_write_tokens), usage.cache_creation_input_tokens),
      output: Math.max(usage.completion_tokens, usage.output_tokens),
      reasoning: Math.max(...outputDetails.map((each) => each.reasoning_tokens)),
      total: usage.total_tokens,
    };
  });
type Figures = z.infer<typeof usageSchema>;

const holder = z.object({ usage: usageSchema }).optional().catch(undefined);
const eventSchema = z.object({
  usage: usageSchema.optional().catch(undefined),
  message: holder,
  response: holder,
  x_groq: holder,
  choices: z.array(holder).catch([]),
});

/** `total` is set where the provider gave one, and may be all that it gave. */
export interface ReportedTokens extends TokenCount {
  total?: number;
}

/** Gathers the figures of one reply, from the events of its stream or from its one body. */
export class UsageReader {
  readonly #most: Figures = { input: 0, beside: 0, cached: 0, written: 0, output: 0, reasoning: 0, total: 0 };

  /** The figures are running totals, of which any event may give some. */
  add(raw: unknown): this {
    const event = eventSchema.safeParse(raw).data;
    if (!event) return this;
    for (const each of [event, event.message, event.response, event.x_groq, ...event.choices]) {
      for (const [name, value] of Object.entries(each?.usage ?? {})) {
        const key = name as keyof Figures;
        this.#most[key] = Math.max(this.#most[key], value);
      }
    }
    return this;
  }

  get reported(): ReportedTokens {
    const { input, beside, cached, written, output, reasoning, total } = this.#most;
    const all = input + beside;
    return {
      // A part that is larger than its whole was counted beside it.
      input: cached + written > all ? all : all - cached - written,
      cachedInput: cached,
      cacheWrite: written,
      output: reasoning > output ? output + reasoning : output,
      total,
    };
  }
}
