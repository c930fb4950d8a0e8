import { useAction } from "../data/use-action.js";
import { Refusal } from "./layout.js";

export function PauseButton({ to }: { to: "pause" | "resume" }) {
  const { act, isBusy, error } = useAction();
  return (
    <div class="actions">
      <button type="button" class="button" disabled={isBusy} onClick={() => act(to)}>
        {to === "pause" ? "Pause work" : "Resume"}
      </button>
      <Refusal error={error} />
    </div>
  );
}
