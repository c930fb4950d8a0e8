import { clip } from "#shared/base/text.js";
import type { Gate } from "#shared/domain/verdict.js";

const MAX_EVIDENCE_CHARS = 12_000;
const MAX_LISTED = 20;

export function gate(name: Gate["name"], outcome: Gate["outcome"], ...paragraphs: string[]): Gate {
  return { name, outcome, evidence: clip(paragraphs.filter(Boolean).join("\n"), MAX_EVIDENCE_CHARS) };
}

/** The first few, and how many more there are. */
export function listed(items: string[], separator = ", "): string {
  const more = items.length > MAX_LISTED ? [`and ${items.length - MAX_LISTED} more`] : [];
  return [...items.slice(0, MAX_LISTED), ...more].join(separator);
}
