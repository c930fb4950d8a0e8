import type { PublicTask, TaskState } from "#shared/domain/task/task.js";
import { FilteredList } from "../parts/filtered-list.js";
import { Empty, Page } from "../parts/layout.js";
import { TaskList } from "../parts/task-list.js";

function inStates(...states: TaskState[]) {
  return (task: PublicTask) => states.includes(task.state);
}

const FILTERS = {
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
        filters={FILTERS}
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
