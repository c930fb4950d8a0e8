import type { Digest } from "#shared/app/digest.js";
import { describeWouldCost } from "#shared/app/figures.js";
import type { PublicTask } from "#shared/domain/task/task.js";
import type { Found } from "../../http/answers.js";
import { useLive } from "../data/live.js";
import { Faults } from "../parts/faults.js";
import { Card, Empty, Loaded, Notice, Page, Stat } from "../parts/layout.js";
import { gistOf } from "../parts/markdown.js";
import { NewTaskLink, TaskList } from "../parts/task-list.js";
import { costOf } from "../parts/text.js";
import { dayLabel } from "../parts/widgets.js";

const MAX_LISTED = 25;

interface GroupProps<T> {
  title: string;
  /** The filter of the list of tasks under which the rest are. */
  filter: string;
  tasks: T[];
  /** How many more there are than `tasks`. */
  more?: number;
  noteOf?(task: T): string;
}

function Group<T extends PublicTask>({ title, filter, tasks, more = 0, noteOf }: GroupProps<T>) {
  if (tasks.length === 0) return null;
  const count = tasks.length + more;
  return (
    <Card title={title} aside={count > MAX_LISTED ? <a href={`#/tasks?filter=${filter}`}>All {count}</a> : count}>
      <TaskList tasks={tasks.slice(0, MAX_LISTED)} noteOf={noteOf} />
    </Card>
  );
}

function reportGist({ summary, reason, is_agents_summary }: Digest["reports"][number]): string {
  return summary && is_agents_summary ? `Not verified: ${gistOf(summary)}` : (summary ?? reason);
}

function Morning({ digest, working, isFresh }: { digest: Digest; working?: Found<PublicTask>; isFresh: boolean }) {
  const { faults, waiting, offered, failed, on_hold, reports, merged, not_listed, spent, merge_rate, would_cost } =
    digest;
  const settled = merge_rate.merged + merge_rate.declined + merge_rate.withdrawn;
  const listed = new Set([waiting, offered, failed, on_hold, reports, merged].flat().map(({ id }) => id));
  const active = working?.items.filter(({ id }) => !listed.has(id)) ?? [];
  const unlisted = (working?.counts.active ?? 0) - (working?.items.length ?? 0);
  const stat = (count: number, tone: "good" | "wait" | "bad") => ({
    value: String(count),
    tone: count > 0 ? tone : undefined,
  });
  return (
    <>
      <Faults faults={faults} />
      <dl class="stats">
        <Stat
          label="Offered"
          note={settled > 0 ? `${merge_rate.merged} of ${settled} merged in 30 days` : "verified, to review"}
          {...stat(offered.length, "good")}
        />
        <Stat label="Waiting for you" note="to approve or answer" {...stat(waiting.length, "wait")} />
        <Stat label="Failed" note="in 24 hours" {...stat(failed.length + not_listed.failed, "bad")} />
        <Stat label="Spent" note={`since ${dayLabel(spent.since_day)}`} value={costOf(spent)} />
      </dl>
      {would_cost?.tasks ? <Notice tone="wait" title="Observing only" text={describeWouldCost(would_cost)} /> : null}
      <Group
        title="Waiting for you"
        filter="waiting"
        tasks={waiting}
        noteOf={(task) => task.approvals[0]?.question ?? task.reason}
      />
      <Group
        title="Offered"
        filter="offered"
        tasks={offered}
        noteOf={({ warnings: [first], reason }) => (first ? `Warning: ${first.detail}` : reason)}
      />
      <Group title="Failed" filter="failed" more={not_listed.failed} tasks={failed} />
      <Group title="In progress" filter="active" more={unlisted} tasks={active} />
      <Group title="On hold" filter="all" tasks={on_hold} />
      <Group title="Reports" filter="closed" more={not_listed.reports} tasks={reports} noteOf={reportGist} />
      <Group title="Merged" filter="closed" more={not_listed.merged} tasks={merged} />
      {isFresh && working && listed.size + active.length + faults.length === 0 && (
        <div class="card">
          <Empty title="All quiet">
            Nothing needs you. Nightkeep acts when a check turns red, or when you give it a task.
          </Empty>
        </div>
      )}
    </>
  );
}

export function DigestPage() {
  const live = useLive<Digest>("digest", ["tasks", "status"]);
  // Apart from the digest, which must not wait while the console reads all tasks for its first search.
  const working = useLive<Found<PublicTask>>("search/tasks?filter=active", ["tasks"]).value;
  return (
    <Page title="Digest" lead="What is open now, and what ended in the last 24 hours." aside={<NewTaskLink />}>
      <Loaded live={live}>{(digest) => <Morning digest={digest} working={working} isFresh={!live.error} />}</Loaded>
    </Page>
  );
}
