import { Store } from "./store.js";

type Setting = "token" | "theme";

// Two installations behind one proxy share an origin, and a browser may refuse storage altogether.
const keyOf = (setting: Setting) => `nightkeep:${location.pathname}:${setting}`;

export function recall(setting: Setting): string | null {
  try {
    return localStorage.getItem(keyOf(setting));
  } catch {
    return null;
  }
}

export function remember(setting: Setting, value: string | null): void {
  try {
    if (value === null) localStorage.removeItem(keyOf(setting));
    else localStorage.setItem(keyOf(setting), value);
  } catch {
    // It then lasts as long as the page.
  }
}

export const session = new Store({ token: recall("token"), wasRefused: false });

export function signIn(token: string): void {
  // A header cannot carry other characters, so no token has them.
  if (!/^[ -~]+$/.test(token)) signOut(true);
  else {
    remember("token", token);
    session.set({ token, wasRefused: false });
  }
}

export function signOut(wasRefused = false): void {
  remember("token", null);
  session.set({ token: null, wasRefused });
}

/** Signing in or out holds for the whole browser. */
export function followOtherTabs(): void {
  function adopt(): void {
    const token = recall("token");
    if (token !== session.value.token) session.set({ token, wasRefused: false });
  }
  addEventListener("storage", ({ key }) => (key === null || key === keyOf("token")) && adopt());
  // A page that Back brings out of the browser's cache has heard nothing meanwhile.
  addEventListener("pageshow", ({ persisted }) => persisted && adopt());
}

/** `#token=…` signs in, and is taken out of the address at once so that it is not copied on or bookmarked. */
export function adoptTokenFromAddress(): void {
  function adopt(): void {
    if (!location.hash.startsWith("#token=")) return;
    const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? "";
    history.replaceState(null, "", "#/");
    signIn(token);
  }
  addEventListener("hashchange", adopt);
  adopt();
}

/** The console or NATS is away. Unlike a refusal, that stops being true by itself. */
export class Outage extends Error {}

/** Throws an error whose message is for the person. */
export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const { token } = session.value;
  const headers = { ...init.headers, authorization: `Bearer ${token}` };
  const response = await fetch(`api/${path}`, { ...init, headers }).catch(() => {
    throw new Outage("The console cannot be reached. Check that Nightkeep is running.");
  });
  if (response.ok) return response;
  if (response.status === 401 && session.value.token === token) signOut(true);
  const answer: { error?: string } | undefined = await response.json().catch(() => undefined);
  const message = answer?.error ?? `The console answered ${response.status}. It may be starting.`;
  throw [502, 503, 504].includes(response.status) ? new Outage(message) : new Error(message);
}

/** The page and the API are built together, so the server's own types describe its answers. */
export async function getJson<T>(path: string, signal?: AbortSignal): Promise<T> {
  return (await request(path, { signal })).json();
}

export async function postJson<T>(path: string, body: object = {}, more: Record<string, string> = {}): Promise<T> {
  const headers = { "content-type": "application/json", ...more };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}
