import { clip } from "#shared/base/text.js";
import { type Plan, planSchema } from "#shared/domain/plan.js";
import type { Signal } from "#shared/domain/signal.js";
import type { LabelledText, Task } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";

const MAX_SIGNAL_CHARS = 6000;

/** What it takes to decide on work. An actor has it, and so has a scan that runs with no service. */
export type Planning = Pick<ActorContext, "bus" | "config" | "clock" | "metrics" | "dataDir" | "instance" | "signal">;

export function originOf({ id, kind }: Signal): Task["origin"] {
  return { signal_id: id, signal_kind: kind };
}

/** Everything that the signal's sender wrote. */
export function signalText({ kind, key, session, summary, data }: Signal): LabelledText {
  const details = Object.keys(data).length > 0 ? JSON.stringify(data) : "";
  const lines = Object.entries({ key, session, summary, data: details }).filter(([, text]) => text);
  const text = lines.map(([name, value]) => `${name}: ${value}`).join("\n");
  return { label: `signal ${kind}`, text: clip(text, MAX_SIGNAL_CHARS) };
}

export interface AgentOrder {
  instructions: string;
  readOnly: boolean;
  scope?: string[];
  agent?: string | undefined;
}

/** One agent step whose instructions say more than the task's one-line goal. */
export function agentPlan({ instructions, readOnly, scope = [], agent }: AgentOrder): Plan {
  const action = readOnly ? { type: "research", query: instructions } : { type: "implement", spec: instructions };
  return planSchema.parse({
    agent: { type: readOnly ? "research" : "implementation", scope, ...(agent && { name: agent }) },
    steps: [{ id: "agent", action }],
  });
}
