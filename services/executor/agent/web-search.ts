import getStream, { MaxBufferError } from "get-stream";
import { z } from "zod";
import { fetchOutside } from "#shared/base/http.js";
import { messageOf, Problem } from "#shared/base/problem.js";
import { parseJson } from "#shared/model/conversation.js";

const TIMEOUT_MS = 20_000;
const MAX_QUERY_CHARS = 400;
const MAX_ANSWER_BYTES = 2 * 2 ** 20;
const MAX_RESULTS = 8;
const MAX_FIELD_CHARS = 500;

const field = z
  .string()
  .catch("")
  .transform((text) => text.slice(0, MAX_FIELD_CHARS));
const answerSchema = z.object({ results: z.array(z.object({ title: field, url: field, content: field })) });

/** Asks a SearXNG server. Throws a Problem where it gives no results page. */
export async function searchWeb(server: string, query: string, signal: AbortSignal): Promise<string> {
  const url = new URL(server);
  url.pathname = `${url.pathname.replace(/\/(search\/?)?$/, "")}/search`;
  url.searchParams.set("q", query.slice(0, MAX_QUERY_CHARS));
  url.searchParams.set("format", "json");
  const { status, body } = await get(url, signal).catch((error) => {
    throw new Problem(`The search server gave no answer: ${messageOf(error.cause ?? error)}.`, "Check search.url.");
  });
  const results = status === 200 ? answerSchema.safeParse(parseJson(body)).data?.results : undefined;
  if (!results) {
    const remedy = 'search.url must name a SearXNG server whose search.formats includes "json".';
    throw new Problem(`The search server answered ${status}, without results.`, remedy);
  }
  const shown = results.slice(0, MAX_RESULTS).map(({ title, url, content }) => `${title}\n${url}\n${content}`.trim());
  return shown.join("\n\n") || "Nothing was found.";
}

async function get(url: URL, signal: AbortSignal): Promise<{ status: number; body: string }> {
  const over = new AbortController();
  const timer = setTimeout(() => over.abort(new Error(`it was silent for ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS);
  try {
    const response = await fetchOutside(url, { signal: AbortSignal.any([signal, over.signal]), redirect: "manual" });
    const body = response.body ? await getStream(response.body, { maxBuffer: MAX_ANSWER_BYTES }) : "";
    return { status: response.status, body };
  } catch (error) {
    throw error instanceof MaxBufferError ? new Error(`it sent more than ${MAX_ANSWER_BYTES / 2 ** 20} MiB`) : error;
  } finally {
    clearTimeout(timer);
  }
}
