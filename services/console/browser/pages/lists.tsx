import type { Decision } from "#shared/domain/signal.js";
import type { PublicTask } from "#shared/domain/task/task.js";
import { SIGNAL_FILTERS, TASK_FILTERS } from "../../http/answers.js";
import { FilteredList } from "../parts/filtered-list.js";
import { Empty, Page } from "../parts/layout.js";
import { NewTaskLink, TaskList } from "../parts/task-list.js";
import { readable } from "../parts/text.js";
import { Badge, When } from "../parts/widgets.js";
import { taskHref } from "../route.js";

export function TasksPage() {
  return (
    <Page title="Tasks" lead="Everything that Nightkeep has taken on, newest first." aside={<NewTaskLink />}>
      <FilteredList<PublicTask>
        name="tasks"
        filters={TASK_FILTERS}
        whenNone={
          <Empty title="No tasks yet">One appears when a check turns red, or when you give Nightkeep a task.</Empty>
        }
      >
        {(tasks) => <TaskList tasks={tasks} />}
      </FilteredList>
    </Page>
  );
}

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
