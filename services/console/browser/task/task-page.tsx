import { useContext } from "preact/hooks";
import { firstLine } from "#shared/app/figures.js";
import type { TaskDetail } from "#shared/app/tasks.js";
import { useLive } from "../data/live.js";
import { Faults } from "../parts/faults.js";
import { StatusContext } from "../parts/frame.js";
import { Card, Loaded, Notice, Page, Verbatim } from "../parts/layout.js";
import { TaskBadge } from "../parts/task-list.js";
import { readable, spaced } from "../parts/text.js";
import { toneOf, When } from "../parts/widgets.js";
import { HowToMerge, OfferAccount, Question, Revisions, Summary } from "./account.js";
import { TaskActions } from "./actions.js";
import { Approvals } from "./approvals.js";
import { Diff } from "./diff.js";
import { Budget, Captures, Gates, History } from "./evidence.js";
import { Steps } from "./steps.js";
import { Transcript } from "./transcript.js";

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

function Writing({ title, text }: { title: string; text: string }) {
  return (
    <Card title={title}>
      <p class="card-body prose">{readable(text)}</p>
    </Card>
  );
}

/** A task that waits for its turn would wait for ever while a service is down. */
function ServiceFaults() {
  const faults = useContext(StatusContext).value?.faults ?? [];
  return <Faults faults={faults.filter(({ kind }) => kind === "service")} />;
}

function Task({ task, linkedApproval }: { task: TaskDetail; linkedApproval: string | undefined }) {
  const { state, waiting_for, summary } = task;
  const title = firstLine(task.goal, 160);
  const hasAgent = task.steps.some(({ action }) => action === "implement" || action === "research");
  const isOffer = task.commit !== null && ["offered", "merged", "declined"].includes(state);
  const waitsForPerson = waiting_for === "approval" || waiting_for === "answer";
  const hasSummary = summary && !isOffer && summary.trim() !== task.question;
  const isDiffInApproval = task.approvals.some((each) => each.state === "pending" && each.step === null);
  // Its key keeps the change of an earlier commit off the screen while this one's loads.
  const diff = task.has_patch && !isDiffInApproval && <Diff key={`${task.commit} ${state}`} task={task} />;
  return (
    <Page title={readable(title)} lead={<Facts task={task} />} aside={<TaskActions task={task} />}>
      {["queued", "running", "verifying"].includes(state) && <ServiceFaults />}
      {task.warnings.map(({ label, detail }) => (
        <Notice key={detail} tone="wait" title={`Warning: ${spaced(label)}`} text={detail} />
      ))}
      {!waitsForPerson && <p class={`reason prose ${toneOf(state)}`}>{readable(task.reason)}</p>}
      <Approvals key={linkedApproval} task={task} linked={linkedApproval} />
      {task.question && <Question text={task.question} />}
      <div class="task-columns">
        <div class="stack">
          {isOffer && <OfferAccount task={task} />}
          {hasSummary && state === "done" && <Summary task={task} />}
          {title !== task.goal.trim() && <Writing title="Goal" text={task.goal} />}
          {task.note && <Writing title="Your note" text={task.note} />}
          {task.revision_history.length > 0 && <Revisions task={task} />}
          {state === "offered" && <HowToMerge task={task} />}
          {isOffer && diff}
          {!isOffer && <Steps steps={task.steps} />}
          {task.gates.length > 0 && <Gates task={task} />}
          {isOffer ? <Steps steps={task.steps} /> : diff}
          {task.captures.length > 0 && <Captures task={task} />}
          {hasSummary && state !== "done" && <Summary task={task} />}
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
