import { hashOf } from "#shared/base/hash.js";
import { fetchOutside } from "#shared/base/http.js";
import { retryAfterMsIn } from "#shared/base/retry-after.js";
import { pause } from "#shared/base/wakeup.js";
import type { ChannelConfig, Config } from "#shared/config/config.js";
import { dashboardLink } from "#shared/runtime/dashboard-token.js";
import { httpAddress } from "#shared/runtime/service-settings.js";
import { type Notification, shortened } from "./notification.js";

export interface Payload {
  headers: Record<string, string>;
  body: string;
}

/** `link` leads to the dashboard. It is Nightkeep's own text, unlike the title and the body. */
type Formatter = (notification: Notification, link: string | null) => Payload;

const JSON_HEADERS = { "content-type": "application/json" };

/** ntfy makes an attachment of a body that reaches 4,096 bytes. */
const NTFY_BODY_BYTES = 4000;
const NTFY_TAGS: Record<Notification["kind"], string> = {
  offered: "white_check_mark",
  approval: "raised_hand",
  done: "memo",
  failed: "x",
  notice: "bell",
  digest: "sunrise",
};

const ntfy: Formatter = ({ kind, title, body }, link) => ({
  headers: {
    "content-type": "text/plain; charset=utf-8",
    // An encoded word (RFC 2047) carries any text, and none of it can act as a header.
    "x-title": `=?UTF-8?B?${Buffer.from(title).toString("base64")}?=`,
    "x-tags": NTFY_TAGS[kind],
    ...(kind === "approval" && { "x-priority": "high" }),
    ...(link && { "x-click": link }),
  },
  body: shortened(body || title, NTFY_BODY_BYTES, (part) => Buffer.byteLength(part)),
});

const SLACK_HEADER_CHARS = 150;
const SLACK_SECTION_CHARS = 3000;

function escapeForSlack(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** A zero-width space keeps `@channel` inert, also in the chat servers that copy Slack's webhook. */
function slackText(text: string, limit: number): string {
  const inert = (part: string) => escapeForSlack(part).replaceAll("@", "@\u200b");
  return inert(shortened(text, limit, (part) => inert(part).length));
}

const slack: Formatter = ({ kind, task, approval, title, body }, link) => {
  const plain = (text: string, limit: number) => ({ type: "plain_text", text: slackText(text, limit), emoji: false });
  const isQuestion = task !== null && approval === null;
  const label = kind === "approval" && !isQuestion ? "Approve or deny" : "Open in Nightkeep";
  const blocks = [
    { type: "header", text: plain(title, SLACK_HEADER_CHARS) },
    body && { type: "section", text: plain(body, SLACK_SECTION_CHARS) },
    link && { type: "section", text: { type: "mrkdwn", verbatim: true, text: `<${escapeForSlack(link)}|${label}>` } },
  ].filter(Boolean);
  const text = slackText(title, SLACK_SECTION_CHARS);
  return {
    headers: JSON_HEADERS,
    body: JSON.stringify({ text, blocks, mrkdwn: false, unfurl_links: false, unfurl_media: false }),
  };
};

const webhook: Formatter = ({ channel: _channel, ...notification }, link) => ({
  headers: JSON_HEADERS,
  body: JSON.stringify({ ...notification, url: link }),
});

export const FORMATS: Record<ChannelConfig["kind"], Formatter> = { ntfy, slack, webhook };

/** Never holds the token: whoever reads a channel must not be able to approve. Null where the address is unknown. */
export function linkTo(config: Config, { task, approval }: Notification): string | null {
  const { port } = httpAddress("console", config);
  if (!config.http.publicUrl && port === 0) return null;
  const page = [...(task ? ["tasks", task] : []), ...(task && approval ? ["approvals", approval] : [])];
  return new URL(`${dashboardLink(config, port, undefined)}#/${page.map(encodeURIComponent).join("/")}`).href;
}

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
  return hashOf([channel.kind, addressOf(channel)], 16);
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
    const response = await fetchOutside(Object.assign(url, { username: "", password: "" }), {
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
