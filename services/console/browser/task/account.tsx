// What a task says of itself: why it exists, what was done, and how to take it.
import { useRef, useState } from "preact/hooks";
import type { TaskDetail } from "#shared/app/tasks.js";
import { Card, Verbatim } from "../parts/layout.js";
import { Markdown } from "../parts/markdown.js";
import { readable, revealed } from "../parts/text.js";
import { Badge } from "../parts/widgets.js";

function Unverified({ text, label = "In the agent's words" }: { text: string; label?: string }) {
  return (
    <div class="unverified">
      <p class="label">
        {label} <span class="badge wait">not verified</span>
      </p>
      <Markdown text={text} />
    </div>
  );
}

function SummaryText({ task: { summary, is_agents_summary } }: { task: TaskDetail }) {
  if (!summary) return null;
  return is_agents_summary ? <Unverified text={summary} /> : <Verbatim text={summary} />;
}

export function Summary({ task }: { task: TaskDetail }) {
  return (
    <Card title={task.state === "done" ? "Report" : "Summary"}>
      <div class="card-body">
        <SummaryText task={task} />
      </div>
    </Card>
  );
}

export function Question({ text }: { text: string }) {
  return (
    <section class="approval wait" aria-label="Question">
      <h2>The agent has stopped, and needs your answer</h2>
      <Unverified text={text} />
    </section>
  );
}

export function OfferAccount({ task }: { task: TaskDetail }) {
  const { title, cause, gates, still_red, base } = task;
  const passed = gates.filter(({ outcome }) => outcome === "pass").length;
  return (
    <Card title="What changed and why">
      <div class="card-body">
        {/* An agent's title is the start of its summary, and must not stand outside the mark on that. */}
        {title && !task.is_agents_summary && <h3 class="offer-title">{readable(title)}</h3>}
        <SummaryText task={task} />
        <div>
          <p class="label">Why</p>
          <p class="prose">{readable(cause)}</p>
        </div>
        <div>
          <p class="label">Verified</p>
          <p>
            It passed {passed} of {gates.length} gates{base && ` on ${base.branch} at ${base.commit.slice(0, 8)}`}.
            {still_red.length > 0 && ` Red before, and still red: ${still_red.join(", ")}.`}
          </p>
        </div>
      </div>
    </Card>
  );
}

const REVISION_CAUSES = { review: "A review", owner: "Your request", ci: "Red CI", conflict: "A conflict" };

export function Revisions({ task }: { task: TaskDetail }) {
  return (
    <Card title="Revisions" aside={task.revision_history.length}>
      <ol class="rows">
        {task.revision_history.map(({ cause, request, outcome, commit }, index) => (
          <li key={index} class="card-body">
            <div class="actions">
              <b>{REVISION_CAUSES[cause]}</b>
              {outcome === null ? (
                <Badge state="running" label="under way" />
              ) : (
                <Badge
                  state={commit ? "done" : "waiting"}
                  label={commit ? `pushed ${commit.slice(0, 8)}` : "changed nothing"}
                />
              )}
            </div>
            {request && <p class="prose quoted">{readable(request)}</p>}
            {outcome && <Unverified label="Outcome" text={outcome} />}
          </li>
        ))}
      </ol>
    </Card>
  );
}

export function HowToMerge({ task: { merge_commands, url } }: { task: TaskDetail }) {
  // If one of them fails, the next must not merge into whatever is checked out.
  const script = merge_commands.join(" &&\n");
  const shown = useRef<HTMLPreElement>(null);
  const [copied, setCopied] = useState<string>();
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(script);
      setCopied(script);
    } catch {
      // There is no clipboard on plain HTTP, so the text is made ready for the system's own Copy.
      if (shown.current) getSelection()?.selectAllChildren(shown.current);
    }
  }
  return (
    <Card
      title="Fetch and merge"
      aside={
        <button type="button" class="button" onClick={copy}>
          {copied === script ? "Copied" : "Copy"}
        </button>
      }
    >
      <div class="card-body">
        <p class="muted">
          {url ? "Merge the pull request, or run this in your checkout." : "Run this in your checkout."} It takes the
          commit that is shown here. Then push as usual.
        </p>
        <pre class="verbatim" ref={shown}>
          {revealed(script)}
        </pre>
      </div>
    </Card>
  );
}
