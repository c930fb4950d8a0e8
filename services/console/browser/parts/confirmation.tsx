import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../data/action.js";
import { GuardedButton } from "./guarded-button.js";
import { Notice, Refusal } from "./layout.js";

interface ConfirmationProps {
  title: string;
  text: string;
  confirm: string;
  tone?: "primary" | "danger" | undefined;
  /** What is posted. Without it, something is still to be typed. */
  request: { path: string; body?: object } | undefined;
  /** What has happened since the dialog was opened. With it, there is nothing to confirm. */
  news?: string | undefined;
  onClose(wasTaken: boolean): void;
  children?: ComponentChildren;
}

/** A dialog that asks before an action. It is open for as long as it is drawn. */
export function Confirmation(props: ConfirmationProps) {
  const { title, text, confirm, tone = "primary", request, news, onClose, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const { act, isBusy, error } = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  async function send(): Promise<void> {
    if (request && (await act(request.path, request.body))) onClose(true);
  }
  // While the request is on its way, the news may be its own effect.
  const isOutdated = news !== undefined && !isBusy;
  return (
    <dialog ref={dialog} aria-label={title} onClose={() => onClose(false)}>
      <div class="card-body">
        <h2>{title}</h2>
        {isOutdated ? <Notice tone="wait" title="The task has changed" text={news} /> : <p class="muted">{text}</p>}
        {children}
        {!isOutdated && <Refusal error={error} />}
        <div class="actions">
          <button type="button" class="button" onClick={() => dialog.current?.close()}>
            {isOutdated ? "Look again" : "Back"}
          </button>
          {!isOutdated && (
            <GuardedButton tone={tone} isBusy={isBusy || !request} onPress={send}>
              {confirm}
            </GuardedButton>
          )}
        </div>
      </div>
    </dialog>
  );
}
