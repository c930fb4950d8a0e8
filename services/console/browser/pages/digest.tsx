import type { Digest } from "#shared/app/digest.js";
import { describeWouldCost } from "#shared/app/figures.js";
import type { PublicTask } from "#shared/domain/task/task.js";
import { useLive } from "../data/live.js";
import { Card, Empty, Loaded, Notice, Page, Stat } from "../parts/layout.js";
import { TaskList } from "../parts/task-list.js";
import { costOf } from "../parts/text.js";
import { dayLabel } from "../parts/widgets.js";

const MAX_LISTED = 25;
const RECENT_TASKS = 100;

function Group<T extends PublicTask>(props: { title: string; tasks: T[]; noteOf?(task: T): string }) {
  const { title, tasks, noteOf } = props;
  if (tasks.length === 0) return null;
  return (
    <Card title={title} aside={tasks.length > MAX_LISTED ? <a href="#/tasks">All {tasks.length}</a> : tasks.length}>
      <TaskList tasks={tasks.slice(0, MAX_LISTED)} noteOf={noteOf} />
    </Card>
  );
}

function Morning({ digest, recent }: { digest: Digest; recent: PublicTask[] }) {
  const { waiting, offered, failed, on_hold, reports, merged, troubles, spent, merge_rate, would_cost } = digest;
  const settled = merge_rate.merged + merge_rate.declined + merge_rate.withdrawn;
  const listed = new Set([waiting, offered, failed, on_hold, reports, merged].flat().map(({ id }) => id));
  const active = recent.filter(
    ({ id, state }) => ["queued", "running", "verifying"].includes(state) && !listed.has(id),
  );
  const stat = (tasks: unknown[], tone: "good" | "wait" | "bad") => ({
    value: String(tasks.length),
    tone: tasks.length > 0 ? tone : undefined,
  });
  return (
    <>
      <dl class="stats">
        <Stat
          label="Offered"
          note={settled > 0 ? `${merge_rate.merged} of ${settled} merged in 30 days` : "verified, to review"}
          {...stat(offered, "good")}
        />
        <Stat label="Waiting for you" note="to approve or answer" {...stat(waiting, "wait")} />
        <Stat label="Failed" note="in 24 hours" {...stat(failed, "bad")} />
        <Stat label="Spent" note={`since ${dayLabel(spent.since_day)}`} value={costOf(spent)} />
      </dl>
      {troubles.map(({ title, body }) => (
        <Notice key={title} tone="bad" title={title} text={body} />
      ))}
      {would_cost?.tasks ? <Notice tone="wait" title="Observing only" text={describeWouldCost(would_cost)} /> : null}
      <Group title="Waiting for you" tasks={waiting} noteOf={(task) => task.approvals[0]?.question ?? task.reason} />
      <Group
        title="Offered"
        tasks={offered}
        noteOf={({ warnings: [first], reason }) => (first ? `Warning: ${first.detail}` : reason)}
      />
      <Group title="Failed" tasks={failed} />
      <Group title="In progress" tasks={active} />
      <Group title="On hold" tasks={on_hold} />
      <Group title="Reports" tasks={reports} noteOf={(task) => task.summary ?? task.reason} />
      <Group title="Merged" tasks={merged} />
      {listed.size + active.length + troubles.length === 0 && (
        <div class="card">
          <Empty title="All quiet">
            Nothing needs you. Nightkeep acts when a check turns red, or when you ask: <code>nightkeep run "GOAL"</code>
          </Empty>
        </div>
      )}
    </>
  );
}

export function DigestPage() {
  const digest = useLive<Digest>("digest", ["tasks", "status"]);
  const recent = useLive<PublicTask[]>(`tasks?limit=${RECENT_TASKS}`, ["tasks"]);
  return (
    <Page title="Digest" lead="What is open now, and what ended in the last 24 hours.">
      <Loaded live={digest}>{(value) => <Morning digest={value} recent={recent.value ?? []} />}</Loaded>
    </Page>
  );
}
