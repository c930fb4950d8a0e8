// What the AI SDK's adapter for chat completions does not pass on of a reply.
import { z } from "zod";
import type { ReasoningField } from "./providers.js";

const detailSchema = z.record(z.string(), z.json());
type Detail = z.infer<typeof detailSchema>;

const chunkSchema = z.object({
  choices: z.array(
    z.object({
      delta: z.object({
        content: z.unknown().optional(),
        reasoning: z.unknown().optional(),
        reasoning_content: z.unknown().optional(),
        reasoning_details: z.array(detailSchema).catch([]),
      }),
    }),
  ),
});

/** Notes how reasoning came, since a server takes it back in the same way and may refuse any other. */
export class ChatReasoning {
  #field: ReasoningField | undefined;
  readonly #details: Detail[] = [];

  add(raw: unknown): void {
    const delta = chunkSchema.safeParse(raw).data?.choices[0]?.delta;
    if (!delta) return;
    if (delta.reasoning_content) this.#field = "reasoning_content";
    else if (delta.reasoning) this.#field ??= "reasoning";
    else if (Array.isArray(delta.content)) this.#field ??= "content";
    for (const detail of delta.reasoning_details) this.#addDetail(detail);
  }

  /** A text is streamed in pieces, and its signature holds only for the whole. */
  #addDetail(detail: Detail): void {
    const last = this.#details.at(-1);
    const key = { "reasoning.text": "text", "reasoning.summary": "summary" }[String(detail.type)];
    if (!key || !last || last.type !== detail.type || last.index !== detail.index || last.signature) {
      this.#details.push(detail);
      return;
    }
    const given = Object.entries(detail).filter(([, value]) => value !== null && value !== "");
    Object.assign(last, Object.fromEntries(given), { [key]: `${last[key] ?? ""}${detail[key] ?? ""}` });
  }

  /** The fields to add to this reply's message in later requests. */
  get echo() {
    const details = this.#details.length > 0 ? { reasoning_details: this.#details } : undefined;
    return (this.#field || details) && { openaiCompatible: { reasoning_field: this.#field, ...details } };
  }
}
