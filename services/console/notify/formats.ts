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

const slack: Formatter = ({ kind, title, body }, link) => {
  const plain = (text: string, limit: number) => ({ type: "plain_text", text: slackText(text, limit), emoji: false });
  const label = kind === "approval" ? "Approve or deny" : "Open in Nightkeep";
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
