import { createHash, timingSafeEqual } from "node:crypto";
import type { MiddlewareHandler } from "hono";
import { HTTPException } from "hono/http-exception";
import type { Bus } from "#shared/bus/connect.js";

/** Digests are equal in length, so the time of comparing them tells nothing about the token, not even its length. */
const digestOf = (text: string) => createHash("sha256").update(text).digest();

/** Only the header counts. A browser adds a cookie to any site's request, and an address ends up in logs. */
export function requireToken(token: string): MiddlewareHandler {
  const expected = digestOf(token);
  return async (c, next) => {
    c.header("cache-control", "no-store");
    const given = /^Bearer +(.+)$/i.exec(c.req.header("authorization") ?? "")?.[1] ?? "";
    if (timingSafeEqual(digestOf(given), expected)) return next();
    c.header("www-authenticate", 'Bearer realm="nightkeep"');
    const message = given ? "The token is wrong." : "Send the token as `Authorization: Bearer TOKEN`.";
    throw new HTTPException(401, { message });
  };
}

/** Another site cannot send the header. This still holds where a proxy adds it for a signed-in browser. */
export const refuseCrossSiteActions: MiddlewareHandler = async (c, next) => {
  if (c.req.method === "GET" || c.req.method === "HEAD") return next();
  const { "sec-fetch-site": site, origin, host, "x-forwarded-host": forwardedHost } = c.req.header();
  // Browsers name the site only to TLS and loopback addresses, and the origin to all.
  const isOwn = site ? site === "same-origin" : !origin || URL.parse(origin)?.host === (forwardedHost ?? host);
  if (!isOwn) throw new HTTPException(403, { message: "Actions are not taken for other sites." });
  return next();
};

/** A service waits for NATS without end, which a person at a browser should not. */
export function requireBus(bus: Bus): MiddlewareHandler {
  return async (_c, next) => {
    if (!bus.connected)
      throw new HTTPException(503, { message: "NATS cannot be reached. Nightkeep is waiting for it." });
    return next();
  };
}
