import { z } from "zod";
import { messageOf } from "#shared/base/problem.js";
import type { ForgeConfig } from "#shared/config/config.js";
import { ForgeProblem } from "./forge.js";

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

export function statusOf(error: unknown): number | undefined {
  return answeredSchema.safeParse(error).data?.response.status;
}

/** Throws while a rate limit lasts: a forge may ban a client that goes on asking. */
export function checkRateLimit(config: ForgeConfig): void {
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
    const rights = "may write pull requests, and read issues and commit statuses";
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
