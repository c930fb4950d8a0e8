import { session, signOut } from "./token.js";

/** Throws an error whose message is for the person. */
export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const { token } = session.value;
  const headers = { ...init.headers, authorization: `Bearer ${token}` };
  const response = await fetch(`api/${path}`, { ...init, headers }).catch(() => {
    throw new Error("The console cannot be reached. Check that Nightkeep is running.");
  });
  if (response.ok) return response;
  if (response.status === 401 && session.value.token === token) signOut(true);
  const answer: { error?: string } | undefined = await response.json().catch(() => undefined);
  throw new Error(answer?.error ?? `The console answered ${response.status}. It may be starting.`);
}

/** The page and the API are built together, so the server's own types describe its answers. */
export async function getJson<T>(path: string, signal?: AbortSignal): Promise<T> {
  return (await request(path, { signal })).json();
}

export async function postJson(path: string, body: object = {}): Promise<void> {
  await request(path, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
}
