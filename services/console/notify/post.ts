import { createHash } from "node:crypto";
import { retryAfterMsIn } from "#shared/base/retry-after.js";
import { pause } from "#shared/base/wakeup.js";
import type { ChannelConfig } from "#shared/config/config.js";
import type { Payload } from "./formats.js";

const ANSWER_PATIENCE_MS = 15_000;
/** A request that is cut off may have arrived, and would be sent twice, so a stopping console waits a little. */
const STOPPING_PATIENCE_MS = 5000;
/** These blame the one message, where other refusals would meet any. */
const MESSAGE_REFUSALS = [400, 413, 422];

/** `reason` never quotes the address, which is often the channel's secret. */
export type Posted = { ok: true } | { ok: false; reason: string; isAboutMessage?: boolean; retryAfterMs?: number };

function addressOf({ url, urlEnv, tokenEnv }: ChannelConfig) {
  const read = (variable: string | undefined) => (variable && process.env[variable]?.trim()) || undefined;
  return { url: url ?? read(urlEnv), token: read(tokenEnv) };
}

export function fingerprintOf(channel: ChannelConfig): string {
  return createHash("sha256")
    .update(JSON.stringify([channel.kind, addressOf(channel)]))
    .digest("hex")
    .slice(0, 16);
}

/** One try. Retrying is the sender's job. */
export async function post(channel: ChannelConfig, payload: Payload, signal: AbortSignal): Promise<Posted> {
  const { url: address, token } = addressOf(channel);
  const unset = !address ? channel.urlEnv : !token && channel.tokenEnv;
  if (unset) return { ok: false, reason: `${unset} is not set. Set it and restart the console.` };
  const url = URL.parse(address ?? "");
  if (!url || !/^https?:$/.test(url.protocol)) {
    return { ok: false, reason: `${channel.urlEnv} is not an http or https address. Correct it and restart.` };
  }

  const over = new AbortController();
  const timer = setTimeout(() => over.abort(), ANSWER_PATIENCE_MS);
  const giveUpSoon = () => pause(STOPPING_PATIENCE_MS, over.signal).then(() => over.abort());
  signal.addEventListener("abort", giveUpSoon, { signal: over.signal });
  try {
    const authorization = token ? `Bearer ${token}` : basicLoginIn(url);
    const response = await fetch(Object.assign(url, { username: "", password: "" }), {
      method: "POST",
      headers: { ...payload.headers, ...(authorization && { authorization }) },
      body: payload.body,
      // A redirect would turn the POST into a GET that succeeds and delivers nothing.
      redirect: "manual",
      signal: over.signal,
    });
    return response.ok ? { ok: true } : refusalIn(response);
  } catch (error) {
    const why = over.signal.aborted ? `no answer in ${ANSWER_PATIENCE_MS / 1000} s` : codeOf(error);
    return { ok: false, reason: `It cannot be reached (${why}). Check its address and token.` };
  } finally {
    clearTimeout(timer);
    // This also drops the answer's body, however long it is.
    over.abort();
  }
}

function basicLoginIn({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  return `Basic ${Buffer.from(decodeURIComponent(`${username}:${password}`)).toString("base64")}`;
}

function refusalIn({ status, headers }: Response): Posted {
  const isAboutMessage = MESSAGE_REFUSALS.includes(status);
  const isMendable = status < 500 && status !== 429 && status !== 408;
  return {
    ok: false,
    reason: `It answered ${status}.${isMendable ? " Check its kind, address and token." : ""}`,
    isAboutMessage,
    retryAfterMs: retryAfterMsIn(Object.fromEntries(headers)),
  };
}

function codeOf(error: unknown): string {
  const cause = error instanceof Error ? error.cause : undefined;
  return cause instanceof Error && "code" in cause ? String(cause.code) : "the request could not be made";
}
