import { useState } from "preact/hooks";
import type { TaskDetail } from "#shared/app/tasks.js";
import { hasNewsSince, lastMilestone } from "#shared/domain/task/seen.js";
import { Confirmation } from "../parts/confirmation.js";
import { Markdown } from "../parts/markdown.js";

interface Wording {
  open: string;
  title: string;
  confirm: string;
  textOf(task: TaskDetail): string;
  note?: { placeholder: string; isOptional?: boolean };
}

/** By the last part of each action's route. */
const ACTIONS: Record<"answer" | "revise" | "retry" | "cancel", Wording> = {
  answer: {
    open: "Answer",
    title: "Answer the agent",
    confirm: "Send",
    textOf: () => "It goes on with your answer, from whatever it had changed.",
    note: { placeholder: "Your answer" },
  },
  revise: {
    open: "Ask for a revision",
    title: "Revise this offer",
    confirm: "Send",
    textOf: () => "The agent adds a commit to the same branch, and every gate runs again.",
    note: { placeholder: "What should change?" },
  },
  retry: {
    open: "Retry",
    title: "Try this task again?",
    confirm: "Try again",
    textOf: () => "With a note, the agent goes on from its last change. Without one, it starts afresh.",
    note: { placeholder: "What should it do differently? (optional)", isOptional: true },
  },
  cancel: {
    open: "Cancel task",
    title: "Cancel this task?",
    confirm: "Yes, cancel it",
    textOf: ({ branch, url }) =>
      branch
        ? `This withdraws its offer. ${url ? "Its pull request is closed, and the" : "The"} branch ${branch} is deleted unless a person has committed to it.`
        : "Its running step stops, and nothing is offered. You can retry it later.",
  },
};
type Action = keyof typeof ACTIONS;

function actionsFor({ state, waiting_for }: TaskDetail): Action[] {
  if (state === "merged") return [];
  if (["failed", "cancelled", "declined", "done"].includes(state)) return ["retry"];
  if (state === "offered") return ["revise", "cancel"];
  return waiting_for === "answer" ? ["answer", "cancel"] : ["cancel"];
}

/** A dialog belongs to the task as it was when the dialog opened. The server is told which that was, too. */
export function TaskActions({ task }: { task: TaskDetail }) {
  const [open, setOpen] = useState<{ action: Action; shown: TaskDetail }>();
  // They outlast their dialogs, so that having to look again loses no words.
  const [drafts, setDrafts] = useState<Partial<Record<Action, string>>>({});

  function dialog(action: Action, shown: TaskDetail) {
    const { title, confirm, textOf, note } = ACTIONS[action];
    const seen = lastMilestone(shown);
    const draft = drafts[action] ?? "";
    const request = { path: `tasks/${shown.id}/${action}?seen=${seen}`, body: draft.trim() ? { note: draft } : {} };
    return (
      <Confirmation
        {...{ title, confirm }}
        text={textOf(shown)}
        tone={action === "cancel" ? "danger" : "primary"}
        request={note && !note.isOptional && !draft.trim() ? undefined : request}
        news={hasNewsSince(task, seen) ? `It is now ${task.state}. ${task.reason}` : undefined}
        onClose={(wasTaken) => {
          setOpen(undefined);
          if (wasTaken) setDrafts({});
        }}
      >
        {action === "answer" && shown.question && (
          <div class="quoted">
            <Markdown text={shown.question} />
          </div>
        )}
        {note && (
          <textarea
            rows={4}
            aria-label="Note"
            placeholder={note.placeholder}
            value={draft}
            onInput={(event) => setDrafts({ ...drafts, [action]: event.currentTarget.value })}
          />
        )}
      </Confirmation>
    );
  }

  return (
    <div class="actions">
      {/* The address comes from a forge, and one of another scheme could run script. */}
      {task.url && /^https?:\/\//i.test(task.url) && (
        <a class="button primary" href={task.url} target="_blank" rel="noreferrer">
          Open pull request
        </a>
      )}
      {actionsFor(task).map((action) => (
        <button
          key={action}
          type="button"
          class={action === "answer" ? "button primary" : "button"}
          onClick={() => setOpen({ action, shown: task })}
        >
          {ACTIONS[action].open}
        </button>
      ))}
      {open && dialog(open.action, open.shown)}
    </div>
  );
}
