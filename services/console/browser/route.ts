import { Store } from "./data/store.js";

/** Pages live in the fragment, so the dashboard works under any path of a proxy: `#/tasks/ID/approvals/ID`. */
export interface PageAddress {
  page: string;
  task?: string | undefined;
  approval?: string | undefined;
}

export const route = new Store<PageAddress>({ page: "" });

export const taskHref = (id: string) => `#/tasks/${encodeURIComponent(id)}`;

export function followAddress(): void {
  function read(): void {
    const [, page = "", task, , approval] = location.hash.split("/");
    route.set({ page, task, approval });
    scrollTo(0, 0);
  }
  addEventListener("hashchange", read);
  read();
}
