import type { Decision, SignalOutcome } from "#shared/domain/signal.js";
import { FilteredList } from "../parts/filtered-list.js";
import { Empty, Page } from "../parts/layout.js";
import { readable } from "../parts/text.js";
import { When } from "../parts/when.js";
import { Badge } from "../parts/widgets.js";
import { taskHref } from "../route.js";

const having = (wanted: SignalOutcome) => (decision: Decision) => decision.outcome === wanted;
const FILTERS = {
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
        filters={FILTERS}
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
