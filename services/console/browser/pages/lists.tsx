import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Decision, SignalOutcome } from "#shared/domain/signal.js";
import type { PublicTask, TaskState } from "#shared/domain/task/task.js";
import type { Topic } from "../../http/answers.js";
import { useLive } from "../data/live.js";
import { Empty, Loaded, Page } from "../parts/layout.js";
import { TaskList } from "../parts/task-list.js";
import { readable } from "../parts/text.js";
import { Badge, Chips, When } from "../parts/widgets.js";
import { taskHref } from "../route.js";

function inStates(...states: TaskState[]) {
  return (task: PublicTask) => states.includes(task.state);
}

const TASK_FILTERS = {
  Active: inStates("queued", "running", "verifying"),
  Waiting: inStates("waiting"),
  Offered: inStates("offered"),
  Failed: inStates("failed"),
  Closed: inStates("merged", "declined", "done", "cancelled"),
};

export function TasksPage() {
  return (
    <Page title="Tasks" lead="Everything that Nightkeep has taken on, newest first.">
      <FilteredList<PublicTask>
        name="tasks"
        filters={TASK_FILTERS}
        wordsOf={({ id, repo, goal, source, type, state }) => [id, repo, goal, source, type, state]}
        whenNone={
          <Empty title="No tasks yet">
            One appears when a check turns red, or when you ask: <code>nightkeep run "GOAL"</code>
          </Empty>
        }
      >
        {(tasks) => <TaskList tasks={tasks} />}
      </FilteredList>
    </Page>
  );
}

const having = (wanted: SignalOutcome) => (decision: Decision) => decision.outcome === wanted;
const SIGNAL_FILTERS = {
  Passed: having("passed"),
  Held: having("held"),
  Dropped: having("dropped"),
  Rejected: having("rejected"),
};

function SignalRow({ decision }: { decision: Decision }) {
  const { kind, repo, key, session, summary, outcome, reason, tasks, count, at } = decision;
  return (
    <li class="row">
      <Badge state={outcome} />
      <div class="row-text">
        <strong>
          <code>{readable(kind)}</code> {readable(summary)} {count > 1 && <span class="muted">×{count}</span>}
        </strong>
        <p>
          {readable(reason)}
          {tasks.map((id) => (
            <a key={id} class="task-link" href={taskHref(id)}>
              {id}
            </a>
          ))}
        </p>
      </div>
      <div class="row-facts">
        <span>{readable([repo, key, session].filter(Boolean).join(" · "))}</span>
        <When at={at} />
      </div>
    </li>
  );
}

export function SignalsPage() {
  return (
    <Page title="Signals" lead="What Nightkeep noticed, and why it did or did not act.">
      <FilteredList<Decision>
        name="signals"
        filters={SIGNAL_FILTERS}
        wordsOf={({ id, kind, repo, key, session, summary, reason }) => [id, kind, repo, key, session, summary, reason]}
        whenNone={
          <Empty title="No signals yet">
            They come from repos, the clock and you: <code>nightkeep signal check_failed "What broke"</code>
          </Empty>
        }
      >
        {(decisions) => (
          <ul class="rows">
            {decisions.map((decision) => (
              <SignalRow key={`${decision.ref} ${decision.outcome}`} decision={decision} />
            ))}
          </ul>
        )}
      </FilteredList>
    </Page>
  );
}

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
function FilteredList<T>({ name, filters, wordsOf, whenNone, children }: FilteredListProps<T>) {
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
