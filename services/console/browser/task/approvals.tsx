import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import type { TaskDetail } from "#shared/app/tasks.js";
import { useAction } from "../data/action.js";
import { Confirmation } from "../parts/confirmation.js";
import { GuardedButton } from "../parts/guarded-button.js";
import { Notice, Refusal, Verbatim } from "../parts/layout.js";
import { readable, revealed, spaced } from "../parts/text.js";
import { When } from "../parts/widgets.js";
import { Diff, Patch } from "./diff.js";

type Asked = TaskDetail["approvals"][number];

function Question({ approval: { question, causes } }: { approval: Asked }) {
  const bare = (text: string) => text.replace(/\.$/, "");
  const isSaidByCauses = question === causes.map(({ detail }) => `${bare(detail)}.`).join(" ");
  return (
    <>
      {!isSaidByCauses && <p class="prose">{revealed(question)}</p>}
      {causes.length > 0 && (
        <ul class="causes">
          {causes.map(({ label, detail }) => (
            <li key={`${label} ${detail}`}>
              <span class="badge wait">{spaced(label)}</span> <span class="prose">{readable(detail)}</span>
            </li>
          ))}
        </ul>
      )}
    </>
  );
}

interface ApprovalProps {
  approval: Asked;
  /** It is what the person opened the page for, so one tap approves it. */
  isExpected: boolean;
  /** The change that it is about. */
  children: ComponentChildren;
}

/** Its buttons answer this one question by its id. */
function Approval({ approval, isExpected, children }: ApprovalProps) {
  const { id, artifact, step, commit, expires_at } = approval;
  const { act, isBusy, isDone, error } = useAction();
  const [asking, ask] = useState<"approve" | "deny">();
  const subject = step ? `step ${step}` : `commit ${commit?.slice(0, 8)}`;
  const ifDenied = step ? "The step fails, and the steps that depend on it are skipped." : "The change is not offered.";
  return (
    <section class="approval wait" aria-label={`Approval ${id}`}>
      <h2>Waiting for your approval</h2>
      <Question approval={approval} />
      {artifact && (artifact.startsWith("diff --git ") ? <Patch patch={artifact} /> : <Verbatim text={artifact} />)}
      {children}
      <div class="actions answers">
        <GuardedButton
          tone="primary"
          isBusy={isBusy || isDone}
          onPress={() => (isExpected ? act(`approvals/${id}/approve`) : ask("approve"))}
        >
          Approve
        </GuardedButton>
        <GuardedButton isBusy={isBusy || isDone} onPress={() => ask("deny")}>
          Deny
        </GuardedButton>
        <span class="muted">
          For {subject} only.{" "}
          {expires_at && (
            <>
              It expires <When at={expires_at} />.
            </>
          )}
        </span>
      </div>
      <Refusal error={error} />
      {asking && (
        <Confirmation
          title={`${asking === "approve" ? "Approve" : "Deny"} ${subject}?`}
          text={asking === "approve" ? "The task has moved on, so check that you mean this one." : ifDenied}
          confirm={`Yes, ${asking} it`}
          tone={asking === "deny" ? "danger" : "primary"}
          request={{ path: `approvals/${id}/${asking}` }}
          onClose={() => ask(undefined)}
        >
          <div class="quoted">
            <Question approval={approval} />
          </div>
        </Confirmation>
      )}
    </section>
  );
}

const FATES: Record<string, string> = { denied: "was denied", lapsed: "has lapsed" };

/**
 * A question that takes another's place stands under the thumb that answered that one, however late it taps again. So
 * once the open questions are not those that the page or the link began with, Approve asks before it acts.
 */
export function Approvals({ task, linked }: { task: TaskDetail; linked: string | undefined }) {
  const open = task.approvals.filter(({ state }) => state === "pending");
  const ids = open.map(({ id }) => id);
  const [atFirst] = useState(ids.join());
  const shown = useRef(new Set<string>()).current;
  for (const id of ids) shown.add(id);
  const closed = task.approvals.findLast(({ id, state }) => state !== "pending" && (id === linked || shown.has(id)));
  return (
    <>
      {closed && <Notice tone="plain" title={`Approval ${closed.id} ${FATES[closed.state] ?? "was granted"}.`} />}
      {open.map((approval) => (
        <Approval
          key={approval.id}
          approval={approval}
          isExpected={ids.join() === atFirst && (linked ?? approval.id) === approval.id}
        >
          {approval.step === null && task.has_patch && <Diff task={task} />}
        </Approval>
      ))}
    </>
  );
}
