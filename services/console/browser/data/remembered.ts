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
