import { messageOf } from "#shared/base/problem.js";

/** `fail` would stop work; `warn` is worth knowing. The message of either says how to mend it. */
export interface Finding {
  status: "ok" | "warn" | "fail";
  subject: string;
  message: string;
}

export type Outcome = Omit<Finding, "subject">;

export const ok = (message: string): Outcome => ({ status: "ok", message });
export const warning = (message: string): Outcome => ({ status: "warn", message });
export const failure = (message: string): Outcome => ({ status: "fail", message });

/** Runs one look and records its outcome; whatever it throws is a failure. False if it failed. */
export type Examine = (subject: string, look: () => Outcome | Promise<Outcome>) => Promise<boolean>;

export function examiner(onStart: (subject: string) => void, onFinding: (finding: Finding) => void): Examine {
  return async (subject, look) => {
    onStart(subject);
    const outcome = await Promise.resolve()
      .then(look)
      .catch((error) => failure(messageOf(error)));
    onFinding({ subject, ...outcome });
    return outcome.status !== "fail";
  };
}

export function unsetVariable(name: string): Outcome {
  return failure(`${name} is not set. Export it where Nightkeep starts; under Compose, put it in .env.`);
}
