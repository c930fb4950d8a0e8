import { recall, remember } from "./remembered.js";
import { Store } from "./store.js";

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
