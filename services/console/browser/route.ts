import { Store } from "./data/store.js";

/** Pages live in the fragment, so the dashboard works under any path of a proxy: `#/tasks/ID/approvals/ID`. */
export interface PageAddress {
  page: string;
  task?: string | undefined;
  approval?: string | undefined;
  /** A list's filter and search. Being in the address, they outlast Back and a reload. */
  query: URLSearchParams;
}

export const route = new Store<PageAddress>({ page: "", query: new URLSearchParams() });

export const taskHref = (id: string) => `#/tasks/${encodeURIComponent(id)}`;

const pathNow = () => location.hash.replace(/\?.*/s, "");

/** Changes the address without adding a step to the history. An empty value is left out. */
export function setQuery(name: string, value: string): void {
  const query = new URLSearchParams(route.value.query);
  if (value) query.set(name, value);
  else query.delete(name);
  route.set({ ...route.value, query });
  history.replaceState(history.state, "", [pathNow(), query.toString()].filter(Boolean).join("?"));
}

let leftAt = 0;

/** After Back, goes to where the page was left. The browser would try before there is anything to scroll. */
export function restoreScroll(): void {
  if (leftAt > 0) scrollTo(0, leftAt);
  leftAt = 0;
}

export function followAddress(): void {
  function read(): void {
    const [, page = "", task, , approval] = pathNow().split("/");
    route.set({ page, task, approval, query: new URLSearchParams(location.hash.slice(pathNow().length)) });
    leftAt = Number(history.state?.scrollY ?? 0);
    scrollTo(0, 0);
  }
  history.scrollRestoration = "manual";
  addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest('a[href^="#"]')) history.replaceState({ scrollY }, "");
  });
  addEventListener("hashchange", read);
  read();
}
