// Through `z.core`, the build would keep all of zod in every thread.
import type { IncomingMessage } from "node:http";
import { toDotPath } from "zod/v4/core";
import { clip } from "#shared/base/text.js";
import { parseJson } from "#shared/model/conversation.js";
import type { AgentRequest, Dialect } from "./dialect.js";
import { type SizedSegment, sizeSegments } from "./input-bound.js";

/** Anthropic's own limit, and far more than any context window holds. */
const MAX_REQUEST_BYTES = 32 * 1024 * 1024;

export type Admission = { ok: true; request: AgentRequest; segments: SizedSegment[] } | { ok: false; reason: string };

/** Reads an agent's request, and lets in only what can be metered. */
export async function admit(
  incoming: IncomingMessage,
  dialect: Dialect,
  models: Map<string, string>,
): Promise<Admission> {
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
  if (isTooDeep(json)) return refuse("the request is nested too deeply");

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

function isTooDeep(value: unknown, levelsLeft = 200): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levelsLeft === 0 || Object.values(value).some((inner) => isTooDeep(inner, levelsLeft - 1));
}
