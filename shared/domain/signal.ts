import { z } from "zod";

/** The kinds that Nightkeep sends itself, each with what causes it. Any other kind is the user's own. */
const CAUSES = {
  check_failed: "failure",
  task_failed: "failure",
  session_completed: "silence",
  session_idle: "silence",
  morning_greeting: "time_of_day",
  daily_summary: "time_of_day",
  patrol: "interval",
} as const;
export type BuiltInKind = keyof typeof CAUSES;
export const BUILT_IN_KINDS = Object.keys(CAUSES);

const causes = new Map(Object.entries(CAUSES));
const builtInByLetters = new Map(BUILT_IN_KINDS.map((kind) => [kind.replaceAll("_", ""), kind]));

export const causeOfKind = (kind: string) => causes.get(kind);

/** Whether time passing is enough to send this kind, so that it says nothing about a change. */
export function isClockKind(kind: string): boolean {
  return causes.has(kind) && causeOfKind(kind) !== "failure";
}

/** Whether a session is one of Nightkeep's own agents'. */
export function isOwnSession(session: string | null): boolean {
  return session?.startsWith("nightkeep") ?? false;
}

/** The spelling in which kinds are compared: lower case, and `check-failed` or `CheckFailed` is `check_failed`. */
export function normalizeKind(typed: string): string {
  const kind = typed.trim().toLowerCase().normalize("NFC");
  return builtInByLetters.get(kind.replace(/[-_ ]/g, "")) ?? kind;
}

/** A configured check that is red on the head of a watched branch. */
export const redCheckSchema = z.object({
  name: z.string(),
  commit: z.string(),
  /** The first head of this unbroken run of red ones. With the repo and the check, it identifies the fix. */
  first_red: z.string(),
  /** The head before that run, or null if the check has never been seen green. */
  last_green: z.string().nullable(),
});
export type RedCheck = z.infer<typeof redCheckSchema>;

/** `summary` and `data` are untrusted text, whoever sent the signal. */
export const signalSchema = z.object({
  id: z.string(),
  kind: z.string(),
  /** A configured repo. Null when the sender named none and the config does not have exactly one. */
  repo: z.string().nullable(),
  key: z.string().nullable(),
  session: z.string().nullable(),
  summary: z.string(),
  data: z.record(z.string(), z.unknown()),
  /** Set only for a watched check. No body on a public subject can set it. */
  check: redCheckSchema.nullable(),
});
export type Signal = z.infer<typeof signalSchema>;

/** What the filter hands to the planner. */
export const passedSignalSchema = z.object({
  v: z.literal(1),
  /** Names this one arrival and its decision. Unlike the signal's id, which the sender chooses, it never repeats. */
  ref: z.string(),
  signal: signalSchema,
  at: z.iso.datetime(),
});
export type PassedSignal = z.infer<typeof passedSignalSchema>;

export const signalOutcomeSchema = z.enum(["passed", "held", "dropped", "rejected"]);
export type SignalOutcome = z.infer<typeof signalOutcomeSchema>;

/** What became of a signal, or of `count` repeats of it, of which this describes the newest. */
export const decisionSchema = z.object({
  ref: z.string(),
  ...signalSchema.omit({ data: true, check: true }).shape,
  outcome: signalOutcomeSchema,
  reason: z.string(),
  tasks: z.array(z.string()),
  count: z.number().int().positive(),
  at: z.iso.datetime(),
});
export type Decision = z.infer<typeof decisionSchema>;
