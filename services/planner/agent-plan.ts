import { type Plan, planSchema } from "#shared/domain/plan.js";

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
