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

/** A fault of the machine, the network or a remote, which may pass. Work that meets one waits, and is tried again. */
export class Setback extends Problem {}

/** Goes by name, because an error loses its class when it crosses a thread. */
export function isProblem(error: unknown): error is Problem {
  return error instanceof Error && error.name === "Problem";
}

/** For `catch`: handles a Problem, and lets any other error pass. */
export function ifProblem<T>(handle: (problem: Problem) => T): (error: unknown) => T {
  return (error) => {
    if (!isProblem(error)) throw error;
    return handle(error);
  };
}

/** What `work` gives, or the Problem that it throws. */
export function orProblem<T>(work: () => T): T | Problem {
  try {
    return work();
  } catch (error) {
    return ifProblem((problem) => problem)(error);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Something wrong at one key of a document. The message gives the cause and the likely fix. */
export interface Fault {
  path: PropertyKey[];
  message: string;
}

const MAX_SHOWN = 10;

/** One line a fault, each naming the document and the key, so that a person can mend them all in one go. */
export function problemFrom(document: string, faults: Fault[]): Problem {
  const lines = faults.slice(0, MAX_SHOWN).map(({ path, message }) => `${document}: ${keyOf(path)}: ${message}`);
  if (faults.length > MAX_SHOWN) lines.push(`… and ${faults.length - MAX_SHOWN} more.`);
  return new Problem(lines.join("\n"));
}

/** `repos[0].checks.lint` */
export function keyOf(path: PropertyKey[]): string {
  const parts = path.map((part) => {
    if (typeof part === "number") return `[${part}]`;
    return /^[\w-]{1,80}$/.test(String(part)) ? `.${String(part)}` : `.${quoted(String(part))}`;
  });
  return parts.join("").replace(/^\./, "");
}

/** A user's value, short enough for a message and with its control characters escaped. */
export function quoted(value: string): string {
  return JSON.stringify(value.length > 80 ? `${value.slice(0, 80)}…` : value);
}
