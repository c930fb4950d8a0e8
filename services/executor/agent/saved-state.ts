import { z } from "zod";
import { Problem } from "#shared/base/problem.js";
import { type Message, messageSchema, parseJson } from "#shared/model/conversation.js";

const stateSchema = z.object({
  v: z.literal(1),
  /** Whose conversation this is. Signed reasoning means nothing to any other model. */
  model: z.string(),
  /** Empty for an agent that keeps its conversation to itself. */
  messages: z.array(messageSchema),
});

export function saveState(model: string, messages: Message[]): string {
  return JSON.stringify({ v: 1, model, messages } satisfies z.infer<typeof stateSchema>);
}

/** The saved conversation, in a form that `model` can carry on. */
export function restoreMessages(state: string, model: string): Message[] {
  const saved = stateSchema.safeParse(parseJson(state)).data;
  if (!saved) {
    throw new Problem("The agent's checkpoint is not in format 1.", "Upgrade this executor, or retry the task.");
  }
  if (saved.model === model) return saved.messages;
  return saved.messages.map((message) => {
    if (message.role !== "assistant") return message;
    const parts = message.parts.filter(({ type }) => type !== "reasoning").map(({ echo: _, ...part }) => part);
    return { role: "assistant", parts, cut_off: message.cut_off };
  });
}
