import { createHash, timingSafeEqual } from "node:crypto";
import { readFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono, type MiddlewareHandler } from "hono";
import { etag } from "hono/etag";
import { HTTPException } from "hono/http-exception";
import { secureHeaders } from "hono/secure-headers";
import { packageFile } from "#shared/base/paths.js";
import { isProblem } from "#shared/base/problem.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { apiRoutes } from "./api.js";

/** The sign-in shell: the same bytes for every installation, and the only ones served without the token. */
const SHELL = [
  { path: "/", file: "index.html", type: "text/html; charset=utf-8" },
  { path: "/app.js", file: "app.js", type: "text/javascript; charset=utf-8" },
  { path: "/app.css", file: "app.css", type: "text/css; charset=utf-8" },
  { path: "/icon.svg", file: "icon.svg", type: "image/svg+xml" },
];

const SELF = ["'self'"];
const NONE = ["'none'"];
const HEADERS = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    connectSrc: SELF,
    // Captures need the token, so the page fetches them and shows them as blobs.
    imgSrc: [...SELF, "blob:"],
    baseUri: NONE,
    formAction: NONE,
    frameAncestors: NONE,
    requireTrustedTypesFor: ["'script'"],
  },
  xFrameOptions: "DENY",
  // Whether the host is to be reached only by TLS is for its proxy to say.
  strictTransportSecurity: false,
});

export function siteListener(context: ActorContext, token: string): RequestListener {
  const site = new Hono().use(HEADERS);
  for (const { path, file, type } of SHELL) {
    const content = readFileSync(packageFile(`dist/services/console/browser/${file}`), "utf8");
    site.get(path, etag(), (c) => c.body(content, 200, { "content-type": type, "cache-control": "no-cache" }));
  }
  site.use(requireToken(token), refuseCrossSiteActions);
  site.route("/api", apiRoutes(context));
  site.notFound((c) => c.json({ error: `There is no ${c.req.method} ${c.req.path.slice(0, 200)}.` }, 404));
  site.onError((error, c) => {
    if (error instanceof HTTPException) return c.json({ error: error.message }, error.status);
    if (isProblem(error)) return c.json({ error: error.message }, 409);
    context.log.error({ err: error, path: c.req.path }, "A request failed");
    return c.json({ error: "The console met an error. Its log has the cause." }, 500);
  });
  return getRequestListener(site.fetch);
}

/** Digests are equal in length, so the time of comparing them tells nothing about the token, not even its length. */
const digestOf = (text: string) => createHash("sha256").update(text).digest();

/** Only the header counts. A browser adds a cookie to any site's request, and an address ends up in logs. */
function requireToken(token: string): MiddlewareHandler {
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
const refuseCrossSiteActions: MiddlewareHandler = async (c, next) => {
  if (c.req.method === "GET" || c.req.method === "HEAD") return next();
  const { "sec-fetch-site": site, origin, host, "x-forwarded-host": forwardedHost } = c.req.header();
  // Browsers name the site only to TLS and loopback addresses, and the origin to all.
  const isOwn = site ? site === "same-origin" : !origin || URL.parse(origin)?.host === (forwardedHost ?? host);
  if (!isOwn) throw new HTTPException(403, { message: "Actions are not taken for other sites." });
  return next();
};
