import { useAction } from "../data/action.js";
import { GuardedButton } from "./guarded-button.js";
import { Refusal } from "./layout.js";

/** Posts to `path` at one tap, for actions that are easily undone. */
export function ActionButton({ path, label }: { path: string; label: string }) {
  const { act, isBusy, error } = useAction();
  return (
    <div class="actions">
      <GuardedButton isBusy={isBusy} onPress={() => act(path)}>
        {label}
      </GuardedButton>
      <Refusal error={error} />
    </div>
  );
}
