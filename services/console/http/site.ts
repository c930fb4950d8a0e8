import { readFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { etag } from "hono/etag";
import { HTTPException } from "hono/http-exception";
import { secureHeaders } from "hono/secure-headers";
import { packageFile } from "#shared/base/paths.js";
import { isProblem } from "#shared/base/problem.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { apiRoutes } from "./api.js";
import { refuseCrossSiteActions, requireToken } from "./guards.js";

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
