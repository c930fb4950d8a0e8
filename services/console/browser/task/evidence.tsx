import { useEffect } from "preact/hooks";
import { firstLine, formatUsd } from "#shared/app/figures.js";
import type { TaskDetail } from "#shared/app/tasks.js";
import { counted } from "#shared/base/text.js";
import { useLoaded } from "../data/live.js";
import { request } from "../data/session.js";
import { Card, Loaded, Verbatim } from "../parts/layout.js";
import { readable, spaced } from "../parts/text.js";
import { Badge, Gauge, toneOf, When } from "../parts/widgets.js";

export function Gates({ task }: { task: TaskDetail }) {
  return (
    <Card title="Gates" aside="re-run by the verifier">
      {task.gates.map(({ name, outcome, evidence }) => (
        <details key={name} class="fold gate" open={outcome === "fail"}>
          <summary>
            <b>{spaced(name)}</b>
            <span class="grow muted">{readable(firstLine(evidence, 200))}</span>
            <Badge state={outcome} />
          </summary>
          <div class="card-body">
            <Verbatim text={evidence} />
          </div>
        </details>
      ))}
    </Card>
  );
}

/** During an attempt, that attempt against its caps. After it, all attempts against all of theirs. */
export function Budget({ task }: { task: TaskDetail }) {
  const { budget, usage, attempts, max_attempts } = task;
  const used = budget.used ?? usage;
  const times = budget.used ? 1 : Math.max(attempts, 1);
  return (
    <Card title="Budget" aside={budget.used ? `attempt ${attempts} of ${max_attempts}` : counted(attempts, "attempt")}>
      <div class="card-body">
        <Gauge label="Tool calls" used={used.tool_calls} limit={budget.limit.tool_calls * times} />
        <Gauge label="Output tokens" used={used.output_tokens} limit={budget.limit.output_tokens * times} />
        <Gauge label="Input tokens" used={used.input_tokens} limit={budget.limit.input_tokens * times} />
        {usage.usd > 0 && (
          <div class="gauge">
            <span>Cost in all</span>
            <b>{formatUsd(usage.usd)}</b>
          </div>
        )}
      </div>
    </Card>
  );
}

export function History({ task }: { task: TaskDetail }) {
  return (
    <Card title="History">
      <ol class="card-body history">
        {task.history.toReversed().map(({ n, at, kind, detail }) => (
          <li key={n} class={toneOf(kind)}>
            <b>{spaced(kind)}</b>
            <When at={at} />
            <p class="clamped" title={readable(detail)}>
              {readable(detail)}
            </p>
          </li>
        ))}
      </ol>
    </Card>
  );
}

function Capture({ task, name }: { task: string; name: string }) {
  const live = useLoaded(name, [], async (signal) => {
    const response = await request(`tasks/${task}/captures/${encodeURIComponent(name)}`, { signal });
    return URL.createObjectURL(await response.blob());
  });
  useEffect(() => () => URL.revokeObjectURL(live.value ?? ""), [live.value]);
  return (
    <figure>
      <Loaded live={live}>
        {(url) => (
          <a href={url} target="_blank" rel="noreferrer">
            <img src={url} alt={name} />
          </a>
        )}
      </Loaded>
      <figcaption>{name}</figcaption>
    </figure>
  );
}

/** Each page's "before" comes just ahead of its "after". */
const placeOf = (name: string) =>
  name.replace(/^(before|after)\W(.*)/, (_all, side, page) => `${page} ${side === "before" ? 0 : 1}`);

export function Captures({ task }: { task: TaskDetail }) {
  const ordered = task.captures.toSorted((a, b) => placeOf(a.name).localeCompare(placeOf(b.name)));
  return (
    <Card title="Captures">
      <div class="card-body captures">
        {ordered.map(({ name, blob }) => (
          <Capture key={blob} task={task.id} name={name} />
        ))}
      </div>
    </Card>
  );
}
