import { firstLine } from "#shared/app/figures.js";
import type { PublicTask } from "#shared/domain/task/task.js";
import { taskHref } from "../route.js";
import { costOf, readable, tokensOf } from "./text.js";
import { Badge, When } from "./widgets.js";

export function TaskBadge({ task }: { task: Pick<PublicTask, "state" | "waiting_for"> }) {
  return <Badge state={task.state} label={task.waiting_for ? `needs ${task.waiting_for}` : task.state} />;
}

export function NewTaskLink() {
  return (
    <a class="button primary" href="#/new">
      New task
    </a>
  );
}

interface TaskListProps<T> {
  tasks: T[];
  /** The line under the goal. */
  noteOf?(task: T): string;
}

export function TaskList<T extends PublicTask>({ tasks, noteOf = (task) => task.reason }: TaskListProps<T>) {
  return (
    <ul class="rows">
      {tasks.map((task) => (
        <li key={task.id}>
          <a class="row" href={taskHref(task.id)}>
            <TaskBadge task={task} />
            <div class="row-text">
              <strong>{readable(firstLine(task.goal, 200))}</strong>
              <p class="clamped">{readable(noteOf(task).slice(0, 400))}</p>
            </div>
            <div class="row-facts">
              <span>
                {task.repo}
                {tokensOf(task.usage) > 0 && ` · ${costOf(task.usage)}`}
              </span>
              <When at={task.updated_at} />
            </div>
          </a>
        </li>
      ))}
    </ul>
  );
}
