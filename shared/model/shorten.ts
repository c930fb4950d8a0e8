// Makes a conversation fit a model's context. What is least likely to be needed again goes first, and the goal never.
import { clip } from "#shared/base/text.js";
import type { Message } from "./conversation.js";
import { jsonBytes } from "./tokens.js";

const OLD_RESULT_CHARS = 240;
const LEAST_CHARS = 600;
const TURNS_DROPPED = "\n\n[Your earliest turns are left out to save room. What they changed is still in the files.]";
const DATA_BLOCK = /(?<=<untrusted-data label="[^"\n]*">\n)[\s\S]*?(?=\n<\/untrusted-data>)/g;

/** Each gives a shorter conversation, or the same one if it has nothing more to give. */
const STEPS: ((messages: Message[]) => Message[])[] = [
  // All at once, since each change makes the provider read the conversation anew.
  (messages) => {
    const latest = messages.findLastIndex(({ role }) => role === "tool");
    return messages.map((message, index) => (index < latest ? withResults(message, OLD_RESULT_CHARS) : message));
  },
  (messages) => {
    const [first] = messages;
    const second = messages.findIndex(({ role }, index) => index > 1 && role === "assistant");
    if (first?.role !== "user" || second < 0) return messages;
    return [{ ...first, text: first.text.replace(TURNS_DROPPED, "") + TURNS_DROPPED }, ...messages.slice(second)];
  },
  // The latest results and the evidence give way together, the longest first.
  (messages) => {
    const texts = messages.flatMap((message) => {
      if (message.role === "user") return message.text.match(DATA_BLOCK) ?? [];
      return message.role === "tool" ? message.results.map(({ text }) => text) : [];
    });
    const most = Math.max(LEAST_CHARS, ...texts.map(({ length }) => Math.floor(length * 0.75)));
    return messages.map((message) =>
      message.role === "user"
        ? { ...message, text: message.text.replace(DATA_BLOCK, (text) => clip(text, most)) }
        : withResults(message, most),
    );
  },
];

function withResults(message: Message, maxChars: number): Message {
  if (message.role !== "tool") return message;
  return { ...message, results: message.results.map((each) => ({ ...each, text: clip(each.text, maxChars) })) };
}

/** As little shorter as brings it within `maxBytes`, or as short as it can be. Undefined if nothing can go. */
export function shortened(conversation: Message[], maxBytes: number): Message[] | undefined {
  let messages = conversation;
  for (const step of STEPS) {
    while (jsonBytes(messages) > maxBytes) {
      const next = step(messages);
      if (next.length === messages.length && jsonBytes(next) >= jsonBytes(messages)) break;
      messages = next;
    }
  }
  if (messages === conversation) return undefined;
  // The sizes that the provider reported were those of the longer conversation.
  return messages.map((message) => (message.role === "assistant" ? { ...message, prompt_tokens: undefined } : message));
}
