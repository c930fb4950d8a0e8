import { useRef, useState } from "preact/hooks";
import type { TaskDetail } from "#shared/app/tasks.js";
import { useAction } from "../data/live.js";
import { Refusal, Verbatim } from "../parts/layout.js";
import { readable, revealed, spaced } from "../parts/text.js";
import { When } from "../parts/widgets.js";
import { Patch } from "./diff.js";

const WORDING = {
  cancel: {
    open: "Cancel task",
    title: "Cancel this task?",
    text: "Its running step stops, and its branch is withdrawn unless a person has touched it.",
    confirm: "Yes, cancel it",
  },
  retry: {
    open: "Retry",
    title: "Try this task again?",
    text: "With a note, the agent goes on from its last change. Without one, it starts afresh.",
    confirm: "Try again",
  },
  answer: {
    open: "Answer",
    title: "Answer the agent",
    text: "It goes on with your answer, from whatever it had changed.",
    confirm: "Send",
  },
};

function Confirmed({ task, action }: { task: string; action: keyof typeof WORDING }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [note, setNote] = useState("");
  const { act, isBusy, error } = useAction();
  const wording = WORDING[action];
  async function confirm(): Promise<void> {
    if (await act(`tasks/${task}/${action === "cancel" ? action : "retry"}`, note.trim() ? { note } : {}))
      dialog.current?.close();
  }
  return (
    <>
      <button type="button" class="button" onClick={() => dialog.current?.showModal()}>
        {wording.open}
      </button>
      <dialog ref={dialog} aria-label={wording.title}>
        <div class="card-body">
          <h2>{wording.title}</h2>
          <p class="muted">{wording.text}</p>
          {action !== "cancel" && (
            <textarea
              rows={4}
              aria-label="Note"
              placeholder={action === "answer" ? "Your answer" : "What should it do differently? (optional)"}
              value={note}
              onInput={(event) => setNote(event.currentTarget.value)}
            />
          )}
          <Refusal error={error} />
          <div class="actions">
            <button type="button" class="button" onClick={() => dialog.current?.close()}>
              Back
            </button>
            <button type="button" class="button primary" disabled={isBusy} onClick={confirm}>
              {wording.confirm}
            </button>
          </div>
        </div>
      </dialog>
    </>
  );
}

export function TaskActions({ task: { id, state, url, waiting_for } }: { task: TaskDetail }) {
  const action = ["failed", "cancelled", "declined", "done"].includes(state) ? "retry" : "cancel";
  return (
    <div class="actions">
      {waiting_for === "answer" && <Confirmed task={id} action="answer" />}
      {state !== "merged" && <Confirmed key={action} task={id} action={action} />}
      {/* The address comes from a forge, and one of another scheme could run script. */}
      {url && /^https?:\/\//i.test(url) && (
        <a class="button primary" href={url} target="_blank" rel="noreferrer">
          Open pull request
        </a>
      )}
    </div>
  );
}

/** Its buttons answer this one question by its id, so a late tap cannot answer a later one. */
export function Approval({ approval }: { approval: TaskDetail["approvals"][number] }) {
  const { id, question, causes, artifact, step, commit, expires_at } = approval;
  const { act, isBusy, error } = useAction();
  const bare = (text: string) => text.replace(/\.$/, "");
  const isSaidByCauses = question === causes.map(({ detail }) => `${bare(detail)}.`).join(" ");
  return (
    <section class="approval wait" aria-label={`Approval ${id}`}>
      <h2>Waiting for your approval</h2>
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
