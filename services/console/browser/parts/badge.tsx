export type Tone = "good" | "bad" | "wait" | "busy" | "merged" | "plain";

const TONES: Record<Exclude<Tone, "plain">, string[]> = {
  good: ["offered", "done", "pass", "passed", "ready", "up", "approved"],
  bad: ["failed", "fail", "error", "rejected", "down", "paused", "failing", "denied"],
  wait: ["waiting", "held", "cooling", "approval_asked"],
  busy: ["running", "verifying"],
  merged: ["merged"],
};

/** One vocabulary of colour for the states of tasks, steps, gates, signals and services. */
export function toneOf(state: string): Tone {
  return (["good", "bad", "wait", "busy", "merged"] as const).find((tone) => TONES[tone].includes(state)) ?? "plain";
}

export function Badge({ state, label = state }: { state: string; label?: string }) {
  return <span class={`badge ${toneOf(state)}`}>{label}</span>;
}
