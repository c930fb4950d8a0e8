import type { TaskDetail } from "#shared/app/detail.js";
import { useAction } from "../data/use-action.js";
import { Refusal, Verbatim } from "../parts/layout.js";
import { readable, revealed, spaced } from "../parts/text.js";
import { When } from "../parts/when.js";
import { Patch } from "./diff.js";

/** Its buttons answer this one question by its id, so a late tap cannot answer a later one. */
export function Approval({ approval }: { approval: TaskDetail["approvals"][number] }) {
  const { id, question, causes, artifact, step, commit, expires_at } = approval;
  const { act, isBusy, error } = useAction();
  return (
    <section class="approval wait" aria-label={`Approval ${id}`}>
      <h2>Waiting for your approval</h2>
      <p class="prose">{revealed(question)}</p>
      {causes.length > 0 && (
        <ul class="causes">
          {causes.map(({ label, detail }) => (
            <li key={`${label} ${detail}`}>
              <span class="badge wait">{spaced(label)}</span> <span class="prose">{readable(detail)}</span>
            </li>
          ))}
        </ul>
      )}
      {artifact && (artifact.startsWith("diff --git ") ? <Patch patch={artifact} /> : <Verbatim text={artifact} />)}
      <div class="actions">
        <button type="button" class="button primary" disabled={isBusy} onClick={() => act(`approvals/${id}/approve`)}>
          Approve
        </button>
        <button type="button" class="button" disabled={isBusy} onClick={() => act(`approvals/${id}/deny`)}>
          Deny
        </button>
        <span class="muted">
          For {step ? `step ${step}` : `commit ${commit?.slice(0, 8)}`} only.{" "}
          {expires_at && (
            <>
              It expires <When at={expires_at} />.
            </>
          )}
        </span>
      </div>
      <Refusal error={error} />
    </section>
  );
}
