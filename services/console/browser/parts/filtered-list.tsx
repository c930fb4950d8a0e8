import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Topic } from "../../http/answers.js";
import { useLive } from "../data/live.js";
import { Empty, Loaded } from "./layout.js";
import { Chips } from "./widgets.js";

interface FilteredListProps<T> {
  /** Both the API's path and the topic that changes it. */
  name: Extract<Topic, "tasks" | "signals">;
  filters: Record<string, (item: T) => boolean>;
  /** What a search looks through. */
  wordsOf(item: T): (string | null)[];
  whenNone: ComponentChildren;
  children(items: T[]): ComponentChildren;
}

const FIRST_LIMIT = 200;
const LAST_LIMIT = 3200;

/** The newest items of a list, with a search, a choice of filters, and older items on request. */
export function FilteredList<T>({ name, filters, wordsOf, whenNone, children }: FilteredListProps<T>) {
  const [limit, setLimit] = useState(FIRST_LIMIT);
  const [filter, setFilter] = useState("All");
  const [search, setSearch] = useState("");
  const live = useLive<T[]>(`${name}?limit=${limit}`, [name]);
  const isFound = (item: T) => wordsOf(item).join(" ").toLowerCase().includes(search.trim().toLowerCase());

  function draw(all: T[]) {
    if (all.length === 0) return <div class="card">{whenNone}</div>;
    const found = all.filter(isFound);
    const within = (option: string) => found.filter(filters[option] ?? (() => true));
    const shown = within(filter);
    return (
      <>
        <div class="toolbar">
          <Chips
            label="Filter"
            options={["All", ...Object.keys(filters)]}
            chosen={filter}
            countOf={(option) => within(option).length}
            onChoose={setFilter}
          />
          <input
            type="search"
            placeholder="Search"
            aria-label={`Search ${name}`}
            value={search}
            onInput={(event) => setSearch(event.currentTarget.value)}
          />
        </div>
        <div class="card">
          {shown.length > 0 ? children(shown) : <Empty title={`None of the newest ${all.length} ${name} match`} />}
        </div>
        {all.length >= limit && limit < LAST_LIMIT && (
          <button type="button" class="button more" onClick={() => setLimit(limit * 2)}>
            Show older {name}
          </button>
        )}
      </>
    );
  }
  return <Loaded live={live}>{draw}</Loaded>;
}
