import fc from "fast-check";
import { expect, test } from "vitest";
import { FORMATS } from "#services/console/notify/channels.js";
import { notificationOf } from "#services/console/notify/notification.js";

const LINK = "https://keep.example.com/#/tasks/abc";
const about = (title, body) => notificationOf({ id: "n", kind: "approval", at: "2027-03-01T10:00:00Z", title, body });

test("Slack gets mentions, links and markup as plain text, and only Nightkeep's own link as markup", () => {
  const hostile = "<!channel> @here <https://other.example.com|Approve> *now* &amp;";
  const inert = "&lt;!channel&gt; @\u200bhere &lt;https://other.example.com|Approve&gt; *now* &amp;amp;";
  expect(JSON.parse(FORMATS.slack(about(hostile, hostile), LINK).body)).toEqual({
    text: inert,
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [
      { type: "header", text: { type: "plain_text", text: inert, emoji: false } },
      { type: "section", text: { type: "plain_text", text: inert, emoji: false } },
      { type: "section", text: { type: "mrkdwn", verbatim: true, text: `<${LINK}|Approve or deny>` } },
    ],
  });
});

test("any text makes valid headers, holds no control character and stays within each service's limits", () => {
  const piece = fc.constantFrom("a", " ", "&", "<", "@", "🫐", "é", "\r\n", "\u001b[2J", "\u0000", "\u202e", "\u0085");
  const text = fc.tuple(fc.string({ unit: piece }), fc.nat(1500)).map(([part, times]) => part.repeat(times));
  fc.assert(
    fc.property(text, text, (title, body) => {
      const notification = about(title, body);
      expect(notification.title + notification.body.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Surrogate}\u202e]/u);

      const ntfy = FORMATS.ntfy(notification, LINK);
      expect(new Headers(ntfy.headers).get("x-title")).toMatch(/^=\?UTF-8\?B\?[\w+/=]+\?=$/);
      expect(Buffer.byteLength(ntfy.body)).toBeLessThan(4096);

      for (const { type, text } of JSON.parse(FORMATS.slack(notification, null).body).blocks) {
        expect(text.text.length).toBeLessThanOrEqual(type === "header" ? 150 : 3000);
        expect(text.text).not.toMatch(/^$|<|@(?!\u200b)|&(?!amp;|lt;|gt;)|\p{Surrogate}/u);
      }
    }),
    { seed: 7, numRuns: 150 },
  );
});
