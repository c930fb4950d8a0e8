import type { ComponentChildren } from "preact";
import { useContext, useRef } from "preact/hooks";
import type { PublicTask } from "#shared/domain/task/task.js";
import type { NewTaskBody } from "../../http/new-task-body.js";
import { useAction } from "../data/action.js";
import { StatusContext } from "../parts/frame.js";
import { Loaded, Page, Refusal } from "../parts/layout.js";
import { taskHref } from "../route.js";

/** `crypto.randomUUID` is missing on plain HTTP, which is how a VPN reaches the console. */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

function bodyOf(form: HTMLFormElement): NewTaskBody {
  const data = new FormData(form);
  const text = (name: string) => String(data.get(name) ?? "").trim() || undefined;
  const count = (name: string) => (text(name) === undefined ? undefined : Number(text(name)));
  return {
    goal: text("goal"),
    repo: text("repo"),
    type: data.has("research") ? "research" : text("type"),
    priority: count("priority"),
    tool_calls: count("tool_calls"),
    plan: text("plan"),
  };
}

function Field({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is among the children
    <label class="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

function MoreOptions() {
  return (
    <details>
      <summary>More options</summary>
      <div class="fields">
        <Field label="Priority">
          <select name="priority">
            <option value="">Usual</option>
            <option value="0">First</option>
            <option value="1">Sooner</option>
            <option value="3">Later</option>
            <option value="4">Last</option>
          </select>
        </Field>
        <Field label="Tool calls for each attempt">
          <input name="tool_calls" type="number" min="0" inputMode="numeric" placeholder="As configured" />
        </Field>
        <Field label="Type, which picks the agent">
          <input name="type" autocapitalize="none" placeholder="code" />
        </Field>
        <Field label="Plan, in TOML">
          <textarea name="plan" rows={5} class="code" autocapitalize="none" spellcheck={false} />
        </Field>
      </div>
    </details>
  );
}

function NewTaskForm({ repos }: { repos: string[] }) {
  const { act, isBusy, isDone, error, forgetError } = useAction<PublicTask>();
  // The same words keep their key, so sending them again after a lost answer makes no second task.
  const last = useRef({ content: "", key: "" });
  async function submit(form: HTMLFormElement): Promise<void> {
    const body = bodyOf(form);
    const content = JSON.stringify(body);
    if (content !== last.current.content) last.current = { content, key: newKey() };
    const task = await act("tasks", body, { "idempotency-key": last.current.key });
    // Back then leads to where the person came from, and not to an empty form.
    if (task && form.isConnected) location.replace(taskHref(task.id));
  }
  return (
    <form
      class="card card-body new-task"
      onInput={forgetError}
      onSubmit={(event) => {
        event.preventDefault();
        void submit(event.currentTarget);
      }}
    >
      <Field label="Goal">
        <textarea name="goal" rows={5} placeholder="Handle empty input in the parser" />
      </Field>
      {repos.length > 1 && (
        <Field label="Repo">
          <select name="repo">
            <option value="">Choose one</option>
            {repos.map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
        </Field>
      )}
      <label class="choice">
        <input type="checkbox" name="research" /> Only read the code and write a report
      </label>
      <MoreOptions />
      <Refusal error={error} />
      <button type="submit" class="button primary" disabled={isBusy || isDone}>
        Start task
      </button>
    </form>
  );
}

export function NewTaskPage() {
  return (
    <Page title="New task" lead="An agent works on it in the sandbox. You get a verified branch, or a report.">
      <Loaded live={useContext(StatusContext)}>
        {({ repos }) => <NewTaskForm repos={repos.map(({ name }) => name)} />}
      </Loaded>
    </Page>
  );
}
