import { firstLine } from "#shared/app/figures.js";
import type { TaskDetail } from "#shared/app/tasks.js";
import { useLive } from "../data/live.js";
import { Card, Loaded, Notice, Page, Verbatim } from "../parts/layout.js";
import { TaskBadge } from "../parts/task-list.js";
import { readable, spaced } from "../parts/text.js";
import { toneOf, When } from "../parts/widgets.js";
import { Approval, TaskActions } from "./actions.js";
import { Diff } from "./diff.js";
import { Budget, Captures, Gates, History } from "./evidence.js";
import { Steps } from "./steps.js";
import { Transcript } from "./transcript.js";

const FATES: Record<string, string> = { denied: "was denied", lapsed: "has lapsed" };

function Facts({ task }: { task: TaskDetail }) {
  const { id, repo, base, source, origin, priority, created_at } = task;
  return (
    <div class="facts">
      <TaskBadge task={task} />
      <code>{id}</code>
      <span>{base ? `${repo}, ${base.branch} at ${base.commit.slice(0, 8)}` : repo}</span>
      <span>from {[source, origin.skill ?? origin.signal_kind ?? origin.backlog_id].filter(Boolean).join(": ")}</span>
      <span>priority {priority}</span>
      <When at={created_at} />
    </div>
  );
}

function Writing({ title, aside, text }: { title: string; aside?: string; text: string }) {
  return (
    <Card title={title} aside={aside}>
      <p class="card-body prose">{readable(text)}</p>
    </Card>
  );
}

function Task({ task, linkedApproval }: { task: TaskDetail; linkedApproval: string | undefined }) {
  const title = firstLine(task.goal, 160);
  const hasAgent = task.steps.some(({ action }) => action === "implement" || action === "research");
  const open = task.approvals.filter(({ state }) => state === "pending");
  const closed = task.approvals.find(({ id, state }) => id === linkedApproval && state !== "pending");
  return (
    <Page title={readable(title)} lead={<Facts task={task} />} aside={<TaskActions task={task} />}>
      {closed && <Notice tone="plain" title={`Approval ${closed.id} ${FATES[closed.state] ?? "was granted"}.`} />}
      {task.warnings.map(({ label, detail }) => (
        <Notice key={detail} tone="wait" title={`Warning: ${spaced(label)}`} text={detail} />
      ))}
      {task.waiting_for !== "approval" && <p class={`reason prose ${toneOf(task.state)}`}>{readable(task.reason)}</p>}
      {open.map((approval) => (
        <Approval key={approval.id} approval={approval} />
      ))}
      <div class="task-columns">
        <div class="stack">
          {title !== task.goal.trim() && <Writing title="Goal" text={task.goal} />}
          {task.note && <Writing title="Your note" text={task.note} />}
          {task.summary && task.state === "done" && <Writing title="Report" text={task.summary} />}
          <Steps steps={task.steps} />
          {task.gates.length > 0 && <Gates task={task} />}
          {task.has_patch && <Diff task={task} />}
          {task.captures.length > 0 && <Captures task={task} />}
          {task.summary && task.state !== "done" && <Writing title="Summary" text={task.summary} />}
          <Transcript task={task.id} />
          <div class="card">
            <details class="fold">
              <summary>
                <b>Plan</b>
              </summary>
              <div class="card-body">
                <Verbatim text={task.plan} />
              </div>
            </details>
          </div>
        </div>
        <div class="stack">
          {hasAgent && <Budget task={task} />}
          <History task={task} />
        </div>
      </div>
    </Page>
  );
}

export function TaskPage({ id, linkedApproval }: { id: string; linkedApproval: string | undefined }) {
  const live = useLive<TaskDetail>(`tasks/${encodeURIComponent(id)}`, ["tasks", "status"]);
  return <Loaded live={live}>{(task) => <Task task={task} linkedApproval={linkedApproval} />}</Loaded>;
}
