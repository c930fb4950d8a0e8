import { request } from "@octokit/request";
import type { z } from "zod";
import type { ForgeConfig } from "#shared/config/config.js";
import { ForgeProblem } from "./forge.js";
import { checkRateLimit, problemFrom, statusOf } from "./refusals.js";

const TIMEOUT_MS = 20_000;
const MAX_PAGES = 100;
const MAX_REMEMBERED = 500;
const SILENT = { warn() {} };

const DIALECTS = {
  github: {
    headers: { accept: "application/vnd.github+json", "x-github-api-version": "2022-11-28" },
    pageSize: ["per_page", 100],
  },
  gitea: { headers: { accept: "application/json" }, pageSize: ["limit", 50] },
} as const;

type Values = Record<string, string | number>;

interface Reply<T> {
  value: T;
  hasNextPage: boolean;
  total: number;
}

/** Replies by url, for conditional requests, which GitHub does not count against the rate limit. */
const remembered = new Map<string, { etag: string; reply: Reply<unknown> }>();

/** Calls the routes below /repos/{owner}/{repo}, which GitHub and Gitea share. It never retries: its callers do. */
export class ForgeClient {
  readonly owner: string;
  readonly #repo: string;

  constructor(
    private readonly config: ForgeConfig,
    private readonly signal: AbortSignal,
  ) {
    [this.owner = "", this.#repo = ""] = config.repo.split("/");
  }

  async call<T>(method: "GET" | "POST" | "PATCH", path: string, schema: z.ZodType<T>, values: Values = {}): Promise<T> {
    return (await this.#send(method, path, schema, values)).value;
  }

  /** Pages are asked for by number, so the token never follows a link that a reply gave. */
  async *pages<T>(path: string, schema: z.ZodType<T[]>, values: Values = {}): AsyncGenerator<T[]> {
    const [sizeName, size] = DIALECTS[this.config.kind].pageSize;
    for (let page = 1, seen = 0; page <= MAX_PAGES; page++) {
      const { value, hasNextPage, total } = await this.#send("GET", path, schema, {
        ...values,
        [sizeName]: size,
        page,
      });
      yield value;
      seen += value.length;
      if (value.length === 0 || !(hasNextPage || seen < total)) return;
    }
    const cause = `${this.config.repo}${path} has more than ${MAX_PAGES} pages.`;
    throw new ForgeProblem(cause, "Close some of them, or for issues, create the label.", "refused");
  }

  async list<T>(path: string, schema: z.ZodType<T[]>, values: Values = {}): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages(path, schema, values)) items.push(...page);
    return items;
  }

  async #send<T>(method: string, path: string, schema: z.ZodType<T>, values: Values): Promise<Reply<T>> {
    const { config, signal } = this;
    const token = process.env[config.tokenEnv]?.trim();
    if (!token) {
      throw new ForgeProblem(`${config.tokenEnv} is not set.`, `Put a token for ${config.repo} in it.`, "forbidden");
    }
    checkRateLimit(config);
    const key = JSON.stringify([method, config, path, values]);
    const known = remembered.get(key);
    const timeout = AbortSignal.timeout(TIMEOUT_MS);
    const response = await request(`${method} /repos/{owner}/{repo}${path}`, {
      ...values,
      baseUrl: config.apiUrl,
      owner: this.owner,
      repo: this.#repo,
      headers: {
        ...DIALECTS[config.kind].headers,
        authorization: `token ${token}`,
        "user-agent": "nightkeep",
        ...(known && { "if-none-match": known.etag }),
      },
      request: { signal: AbortSignal.any([signal, timeout]), log: SILENT },
    }).catch((error) => {
      signal.throwIfAborted();
      if (known && statusOf(error) === 304) return undefined;
      throw problemFrom(timeout.aborted ? timeout.reason : error, config, `${method} ${config.repo}${path}`, token);
    });
    // The key holds the path, and a path always has the same schema.
    if (!response) return known?.reply as Reply<T>;

    const { status, data, headers } = response;
    const parsed = schema.safeParse(status === 204 ? null : data);
    if (!parsed.success) {
      const cause = `${config.apiUrl} gave an empty or unexpected reply to ${method} ${config.repo}${path}.`;
      throw new ForgeProblem(cause, "If it lasts, check forge.kind and forge.api_url.", "outage");
    }
    const hasNextPage = /rel="next"/.test(headers.link ?? "");
    const reply = { value: parsed.data, hasNextPage, total: Number(headers["x-total-count"] ?? 0) };
    // A full page can gain a successor without changing.
    const isFull = Array.isArray(reply.value) && reply.value.length >= DIALECTS[config.kind].pageSize[1];
    remember(key, method === "GET" && !isFull ? headers.etag : undefined, reply);
    return reply;
  }
}

function remember(key: string, etag: string | undefined, reply: Reply<unknown>): void {
  remembered.delete(key);
  if (etag) remembered.set(key, { etag, reply });
  const [oldest] = remembered.keys();
  if (oldest !== undefined && remembered.size > MAX_REMEMBERED) remembered.delete(oldest);
}
