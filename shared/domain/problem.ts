/**
 * A fault that the user can mend, such as a bad config or an unreachable remote.
 * It is shown without a stack trace, so the message names the cause and the remedy.
 */
export class Problem extends Error {
  override readonly name = "Problem";

  constructor(cause: string, remedy?: string) {
    super(remedy ? `${cause} ${remedy}` : cause);
  }
}

/** Goes by name, because an error loses its class when it crosses a thread. */
export function isProblem(error: unknown): error is Problem {
  return error instanceof Error && error.name === "Problem";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
