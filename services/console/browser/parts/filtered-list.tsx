import type { ComponentChildren } from "preact";
import type { Found, Topic } from "../../http/answers.js";
import { useLive } from "../data/live.js";
import { useStore } from "../data/store.js";
import { route, setQuery } from "../route.js";
import { Empty, Loaded } from "./layout.js";
import { Chips } from "./widgets.js";

interface FilteredListProps<T> {
  /** Both the API's path and the topic that changes it. */
  name: Extract<Topic, "tasks" | "signals">;
  filters: readonly string[];
  whenNone: ComponentChildren;
  children(items: T[]): ComponentChildren;
}

const LIMITS = [200, 400, 800, 1600, 3200];
const MAX_SEARCH_CHARS = 500;

const capitalised = (word: string) => word.charAt(0).toUpperCase() + word.slice(1);

/** The newest items that match a search and a filter, and older ones on request. */
export function FilteredList<T>({ name, filters, whenNone, children }: FilteredListProps<T>) {
  const { query } = useStore(route);
  const q = query.get("q")?.slice(0, MAX_SEARCH_CHARS) ?? "";
  const filter = filters.find((each) => each === query.get("filter")) ?? "all";
  const limit = LIMITS.find((each) => each >= Number(query.get("limit"))) ?? 200;
  const nextLimit = LIMITS.find((each) => each > limit);
  const live = useLive<Found<T>>(`search/${name}?${new URLSearchParams({ q, filter, limit: String(limit) })}`, [name]);

  function draw({ items, has_more, counts }: Found<T>) {
    const isEmpty = !counts.all && q === "";
    return (
      <>
        <div class="toolbar">
          <Chips
            label="Filter"
            options={["all", ...filters].map(capitalised)}
            chosen={capitalised(filter)}
            countOf={(option) => counts[option.toLowerCase()] ?? 0}
            onChoose={(option) => setQuery("filter", option === "All" ? "" : option.toLowerCase())}
          />
          <input
            type="search"
            placeholder="Search"
            aria-label={`Search ${name}`}
            maxLength={MAX_SEARCH_CHARS}
            value={q}
            onInput={(event) => setQuery("q", event.currentTarget.value)}
          />
        </div>
        <div class="card">
          {items.length > 0 ? children(items) : isEmpty ? whenNone : <Empty title={`No ${name} match`} />}
        </div>
        {has_more && nextLimit && (
          <button type="button" class="button more" onClick={() => setQuery("limit", String(nextLimit))}>
            Show older {name}
          </button>
        )}
        {has_more && !nextLimit && <p class="muted">Search to find older {name}.</p>}
      </>
    );
  }
  return <Loaded live={live}>{draw}</Loaded>;
}
