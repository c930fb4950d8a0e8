import { useState } from "preact/hooks";
import { messageOf } from "#shared/base/problem.js";
import { postJson } from "./api.js";
import { changes } from "./events.js";

/** Posts an action, and keeps its refusal to show. `act` says whether it was taken. */
export function useAction() {
  const [state, setState] = useState<{ isBusy: boolean; error?: string }>({ isBusy: false });
  async function act(path: string, body?: object): Promise<boolean> {
    setState({ isBusy: true });
    const error = await postJson(path, body).then(() => undefined, messageOf);
    setState({ isBusy: false, error });
    changes.set(["tasks", "status"]);
    return error === undefined;
  }
  return { ...state, act };
}
