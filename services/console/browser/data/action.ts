import { useEffect, useState } from "preact/hooks";
import { messageOf } from "#shared/base/problem.js";
import { changes, lastLoadAt } from "./live.js";
import { Outage, postJson } from "./session.js";

interface ActionState {
  isBusy: boolean;
  isDone?: boolean;
  error?: string;
  outageAt?: number | undefined;
}

/** Posts an action, and keeps its refusal to show. `act` gives the answer, or undefined if it was not taken. */
export function useAction<Answer extends object = object>() {
  const [state, setState] = useState<ActionState>({ isBusy: false });
  const { outageAt } = state;
  useEffect(() => {
    if (outageAt === undefined) return undefined;
    return lastLoadAt.listen((at) => at > outageAt && setState({ isBusy: false }));
  }, [outageAt]);

  async function act(path: string, body?: object, headers?: Record<string, string>): Promise<Answer | undefined> {
    setState({ isBusy: true });
    try {
      const answer = await postJson<Answer>(path, body, headers);
      setState({ isBusy: false, isDone: true });
      changes.set(["tasks", "status"]);
      return answer;
    } catch (failure) {
      const isOutage = failure instanceof Outage;
      setState({ isBusy: false, error: messageOf(failure), outageAt: isOutage ? performance.now() : undefined });
      // A refusal means that the page is behind. After an outage, a load at once might take the message away unread.
      if (!isOutage) changes.set(["tasks", "status"]);
      return undefined;
    }
  }
  const forgetError = () => state.error && setState({ isBusy: false });
  return { ...state, act, forgetError };
}
