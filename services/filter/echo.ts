import { isFailureKind, isOwnSession, type Signal } from "#shared/domain/signal.js";

const OWN_BRANCH = /^(refs\/heads\/|(refs\/remotes\/)?origin\/)?nightkeep\//;

/** Says why a signal is only the sound of Nightkeep's own work, if it is. Acting on those would never end. */
export function echoReason({ kind, key, session, data, check }: Signal): string | undefined {
  if (check) return undefined;
  if (
    [key, data.branch, data.ref, data.head_branch].some((name) => typeof name === "string" && OWN_BRANCH.test(name))
  ) {
    return "Nightkeep's own echo: it is about a nightkeep/ branch.";
  }
  if (isOwnSession(session)) return "Nightkeep's own echo: it is from a session of one of its agents.";
  if (kind === "task_failed" && typeof data.caused_by === "string" && isFailureKind(data.caused_by)) {
    return "Nightkeep's own echo: the task that failed was itself caused by a failure.";
  }
  return undefined;
}
