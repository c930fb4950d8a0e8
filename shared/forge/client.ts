import { request } from "@octokit/request";
import { z } from "zod";
import { fetchOutside } from "#shared/base/http.js";
import { patient } from "#shared/base/patience.js";
import { messageOf } from "#shared/base/problem.js";
import { type ForgeConfig, ForgeProblem } from "./forge.js";

const TIMEOUT_MS = patient(20_000);
const MAX_PAGES = 100;
const MAX_REDIRECTS = 3;
const MAX_REMEMBERED = 2000;
const MAX_TEXT_CHARS = 2 ** 20;
const SILENT = { warn() {} };

/** Before a path that is not below the repo's. */
export const ROOT = "root:";

export interface ForgeDialect {
  headers: Record<string, string>;
  /** The parameter that sets a page's size, and the most that it allows. */
  pageSize: [string, number];
}

type Values = Record<string, string | number | boolean | string[]>;

interface ForgeReply<T> {
  value: T;
  hasNextPage: boolean;
  total: number;
}

/** Replies by url, for conditional requests, which GitHub does not count against the rate limit. */
const remembered = new Map<string, { etag: string; reply: ForgeReply<unknown> }>();

/** Calls the routes below /repos/{owner}/{repo}, which GitHub and Gitea share. It never retries: its callers do. */
export class ForgeClient {
  readonly owner: string;

  constructor(
    private readonly config: ForgeConfig,
    private readonly dialect: ForgeDialect,
    private readonly signal: AbortSignal,
  ) {
    [this.owner = ""] = config.repo.split("/");
  }

  get apiUrl(): string {
    return this.config.apiUrl;
  }

  async call<T>(method: "GET" | "POST" | "PATCH", path: string, schema: z.ZodType<T>, values: Values = {}): Promise<T> {
    return (await this.#send(method, path, schema, values)).value;
  }

  /** Pages are asked for by number, so the token never follows a link that a reply gave. */
  async *pages<T>(path: string, schema: z.ZodType<T[]>, values: Values = {}): AsyncGenerator<T[]> {
    const [sizeName, size] = this.dialect.pageSize;
    for (let page = 1, seen = 0; page <= MAX_PAGES; page++) {
      const { value, hasNextPage, total } = await this.#send("GET", path, schema, {
        ...values,
        [sizeName]: size,
        page,
      });
      yield value;
      seen += value.length;
      // A full page can gain a successor without changing, so what is remembered of its link does not count.
      if (value.length === 0 || !(hasNextPage || seen < total || (total === 0 && value.length >= size))) return;
    }
    const cause = `${this.config.repo}${path} has more than ${MAX_PAGES} pages.`;
    throw new ForgeProblem(cause, "Close some of them, or for issues, create the label.", "refused");
  }

  async list<T>(path: string, schema: z.ZodType<T[]>, values: Values = {}): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages(path, schema, values)) items.push(...page);
    return items;
  }

  /** The end of a plain text of any size. `fetch` keeps the token from another host that it is sent on to. */
  textEnd(path: string): Promise<string> {
    return this.#request("GET", path, {}, { isStream: true }, (response) =>
      endOf(z.instanceof(ReadableStream).nullish().parse(response?.data)),
    );
  }

  /** The same for a page beside the API, if anyone may read it. */
  async publicTextEnd(url: string): Promise<string | undefined> {
    if (new URL(url).origin !== new URL(this.apiUrl).origin) return undefined;
    const signal = AbortSignal.any([this.signal, AbortSignal.timeout(TIMEOUT_MS)]);
    const read = async (response: Response) =>
      response.status === 200 ? endOf(response.body) : void (await response.body?.cancel());
    return fetchOutside(url, { signal, redirect: "manual" })
      .then(read)
      .catch(() => void this.signal.throwIfAborted());
  }

  /** `read` is given no response where `etag` still holds. */
  async #request<T>(
    method: string,
    path: string,
    values: Values,
    { etag, isStream = false }: { etag?: string | undefined; isStream?: boolean },
    read: (response: Awaited<ReturnType<typeof request>> | undefined) => T | Promise<T>,
  ): Promise<T> {
    const { config, signal } = this;
    const token = process.env[config.tokenEnv]?.trim();
    if (!token) {
      throw new ForgeProblem(`${config.tokenEnv} is not set.`, `Put a token for ${config.repo} in it.`, "forbidden");
    }
    checkRateLimit(config);
    const timeout = AbortSignal.timeout(TIMEOUT_MS);
    return request(`${method} ${path.startsWith(ROOT) ? path.slice(ROOT.length) : `/repos/${config.repo}${path}`}`, {
      ...values,
      baseUrl: config.apiUrl,
      headers: {
        ...this.dialect.headers,
        authorization: `token ${token}`,
        "user-agent": "nightkeep",
        ...(etag && { "if-none-match": etag }),
      },
      request: {
        signal: AbortSignal.any([signal, timeout]),
        log: SILENT,
        parseSuccessResponseBody: !isStream,
        fetch: method === "GET" ? fetchOutside : sendWrite,
      },
    })
      .then(read)
      .catch((error) => {
        signal.throwIfAborted();
        if (etag && statusOf(error) === 304) return read(undefined);
        throw problemFrom(timeout.aborted ? timeout.reason : error, config, `${method} ${config.repo}${path}`, token);
      });
  }

  async #send<T>(method: string, path: string, schema: z.ZodType<T>, values: Values): Promise<ForgeReply<T>> {
    const { config } = this;
    const key = JSON.stringify([method, config, path, values]);
    const known = remembered.get(key);
    const response = await this.#request(method, path, values, { etag: known?.etag }, (answer) => answer);
    // The key holds the path, and a path always has the same schema.
    if (!response) return known?.reply as ForgeReply<T>;

    const { status, data, headers } = response;
    const parsed = schema.safeParse(status === 204 ? null : data);
    if (!parsed.success) {
      const cause = `${config.apiUrl} gave an empty or unexpected reply to ${method} ${config.repo}${path}.`;
      throw new ForgeProblem(cause, "If it lasts, check forge.kind and forge.api_url.", "outage");
    }
    const hasNextPage = /rel="next"/.test(headers.link ?? "");
    const reply = { value: parsed.data, hasNextPage, total: Number(headers["x-total-count"] ?? 0) };
    remember(key, method === "GET" ? headers.etag : undefined, reply);
    return reply;
  }
}

/** Gitea answers for a renamed repo with 301, after which `fetch` by itself would turn a write into a read. */
async function sendWrite(url: string, init: RequestInit, hopsLeft = MAX_REDIRECTS): Promise<Response> {
  const response = await fetchOutside(url, { ...init, redirect: "manual" });
  const next = URL.parse(response.headers.get("location") ?? url, url);
  const isMoved = [301, 302, 307, 308].includes(response.status) && next?.origin === new URL(url).origin;
  if (!isMoved || hopsLeft === 0) return response;
  await response.body?.cancel();
  return sendWrite(next.href, init, hopsLeft - 1);
}

async function endOf(body: ReadableStream | null | undefined): Promise<string> {
  let text = "";
  for await (const part of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    text += part;
    if (text.length > 2 * MAX_TEXT_CHARS) text = text.slice(-MAX_TEXT_CHARS);
  }
  return text.slice(-MAX_TEXT_CHARS);
}

function remember(key: string, etag: string | undefined, reply: ForgeReply<unknown>): void {
  remembered.delete(key);
  if (etag) remembered.set(key, { etag, reply });
  const [oldest] = remembered.keys();
  if (oldest !== undefined && remembered.size > MAX_REMEMBERED) remembered.delete(oldest);
}

/** What GitHub asks for where a rate limit names no time. */
const USUAL_WAIT_MS = 60_000;
const LONGEST_WAIT_MS = 3_600_000;

/** Octokit's error has a response only if the server gave one. */
const answeredSchema = z.object({
  response: z.object({ status: z.number(), headers: z.record(z.string(), z.string()) }),
});

/** A limit binds a token on a server, whichever repo it is used for. */
const limitedUntilMs = new Map<string, number>();
const accountOf = ({ apiUrl, tokenEnv }: ForgeConfig) => `${apiUrl} ${tokenEnv}`;

function statusOf(error: unknown): number | undefined {
  return answeredSchema.safeParse(error).data?.response.status;
}

/** Throws while a rate limit lasts: a forge may ban a client that goes on asking. */
function checkRateLimit(config: ForgeConfig): void {
  const untilMs = limitedUntilMs.get(accountOf(config)) ?? 0;
  if (Date.now() < untilMs) throw rateLimit(config, untilMs);
}

function rateLimit({ apiUrl }: ForgeConfig, untilMs: number): ForgeProblem {
  const remedy = `Nightkeep asks again after ${new Date(untilMs).toISOString()}.`;
  return new ForgeProblem(`The rate limit of ${apiUrl} is used up.`, remedy, "rate_limit");
}

/** Explains a failed request. The result never holds the token, which a server or `fetch` may have repeated. */
export function problemFrom(error: unknown, config: ForgeConfig, route: string, token: string): ForgeProblem {
  const { apiUrl, repo, tokenEnv } = config;
  const said = messageOf(error).replaceAll(token, "[redacted]").replace(/\s+/g, " ").slice(0, 300).replace(/\.$/, "");
  const response = answeredSchema.safeParse(error).data?.response;
  if (!response) {
    const remedy = "Check forge.api_url, the network, and that the server runs.";
    return new ForgeProblem(`Cannot reach ${apiUrl}: ${said || "no connection"}.`, remedy, "outage");
  }
  const { status, headers } = response;
  const isSpent = headers["x-ratelimit-remaining"] === "0";
  if (status === 429 || (status === 403 && (isSpent || headers["retry-after"] || /rate limit/i.test(said)))) {
    const untilMs = Date.now() + Math.min(waitMsOf(headers, isSpent), LONGEST_WAIT_MS);
    limitedUntilMs.set(accountOf(config), untilMs);
    return rateLimit(config, untilMs);
  }
  const cause = `${apiUrl} answered ${status} to ${route}: ${said || "no reason given"}.`;
  if (status === 401 || status === 403) {
    const rights = "may write pull requests and issues, and read the contents and commit statuses";
    return new ForgeProblem(cause, `Put a token in ${tokenEnv} that ${rights} of ${repo}.`, "forbidden");
  }
  if (status === 404 || status === 410) {
    return new ForgeProblem(
      cause,
      "Check forge.repo and forge.api_url, and that the token may see the repo.",
      "not_found",
    );
  }
  return new ForgeProblem(cause, "Nightkeep tries again.", status >= 500 ? "outage" : "refused");
}

function waitMsOf(headers: Record<string, string>, isSpent: boolean): number {
  const retryAfter = headers["retry-after"] ?? "";
  // By the server's own clock, which need not agree with this machine's.
  const nowMs = Date.parse(headers.date ?? "") || Date.now();
  const waitsMs = [
    /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - nowMs,
    isSpent ? Number(headers["x-ratelimit-reset"]) * 1000 - nowMs : Number.NaN,
  ];
  return waitsMs.find((ms) => ms >= 0) ?? USUAL_WAIT_MS;
}
