import { Problem } from "./problem.js";

/** Node's own `fetch` gives up on a server that is silent for this long. */
const NODES_PATIENCE_MS = 300_000;
const LOOPBACK = /^(localhost|.*\.localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/;

const dispatchers = new Map<string, import("undici").Dispatcher>();

/** As curl reads them: the lower-case name first, and an address without a scheme is HTTP. */
function proxyFor({ protocol, hostname }: URL): string {
  const name = protocol === "https:" ? "https_proxy" : "http_proxy";
  const given = (process.env[name] || process.env[name.toUpperCase()])?.trim();
  if (!given || LOOPBACK.test(hostname)) return "";
  const proxy = given.includes("://") ? given : `http://${given}`;
  if (URL.canParse(proxy) && /^https?:/i.test(proxy)) return proxy;
  // The value may hold a password, so it is not quoted.
  throw new Problem(`${name.toUpperCase()} is not an http or https address.`, "Write it as http://host:port.");
}

/**
 * `fetch` for any server outside Nightkeep. It goes through `HTTPS_PROXY` or `HTTP_PROXY`, but for loopback and the
 * hosts in `NO_PROXY`. `silenceMs` is how long the caller itself will wait on a silent server.
 */
export async function fetchOutside(url: string | URL | Request, init: RequestInit = {}, silenceMs = 0) {
  const proxy = proxyFor(new URL(url instanceof Request ? url.url : url));
  const isPatient = silenceMs >= NODES_PATIENCE_MS;
  if (!proxy && !isPatient) return fetch(url, init);

  // Large, and most installations never need it. In the bundle it has only a default export.
  const { default: undici } = await import("undici");
  const key = `${isPatient} ${proxy}`;
  const options = { httpProxy: proxy, httpsProxy: proxy, proxyTunnel: false };
  const timeouts = isPatient ? { headersTimeout: 0, bodyTimeout: 0 } : {};
  const dispatcher = dispatchers.get(key) ?? new undici.EnvHttpProxyAgent({ ...options, ...timeouts });
  dispatchers.set(key, dispatcher);
  // Node's `fetch` is another version of this one, and declares the same shapes apart.
  const fetchWith = undici.fetch as unknown as (url: unknown, init: object) => Promise<Response>;
  return fetchWith(url, { ...init, dispatcher });
}
