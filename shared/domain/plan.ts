import { z } from "zod";
import { type Fault, quoted } from "#shared/base/problem.js";
import { suggest } from "#shared/base/suggest.js";
import { budgetSchema } from "./budget.js";

export const MAX_STEPS = 200;

/** From least to most. A tier is what the sandbox grants: `read` cannot write, and only `external` has a network. */
export const TIERS = ["read", "write", "execute", "destructive", "external"] as const;
export type Tier = (typeof TIERS)[number];

const words = z.string().min(1);
const stepId = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,63}$/, "must be at most 64 letters, digits, dots, dashes and underscores.");
const workdir = words.refine(
  (path) => !/^([/~]|[A-Za-z]:\/)/.test(path) && !path.split("/").includes(".."),
  'must be a folder inside the repo. Write it from the repo\'s root, such as "packages/api".',
);
const commandFields = { command: words, workdir: workdir.optional() };

export const actionSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("research"), query: words }),
  z.strictObject({ type: z.literal("plan"), output: words }),
  z.strictObject({ type: z.literal("implement"), spec: words, agent: words.optional() }),
  z.strictObject({ type: z.literal("execute"), ...commandFields }),
  z.strictObject({ type: z.literal("test"), ...commandFields }),
  z.strictObject({ type: z.literal("shell"), ...commandFields }),
  z.strictObject({ type: z.literal("review"), artifact: words }),
  z.strictObject({ type: z.literal("notify"), channel: words, message: words }),
]);
export type Action = z.infer<typeof actionSchema>;

const stepSchema = z.strictObject({
  id: stepId,
  description: z.string().optional(),
  depends_on: z.array(z.string()).max(MAX_STEPS).default([]),
  tier: z.enum(TIERS).optional(),
  estimated_tokens: z.number().int().nonnegative().optional(),
  action: actionSchema,
});
export type PlanStep = z.infer<typeof stepSchema>;

const planAgentSchema = z.strictObject({
  type: z.enum(["implementation", "research"]).default("implementation"),
  /** Empty: the whole repo. */
  scope: z.array(words).default([]),
  /** Absent: the task's type picks the agent. */
  name: words.optional(),
});

const successSchema = z.strictObject({
  compile: z.boolean().optional(),
  /** Each is a configured check's name, or else a name for `test_one`. */
  tests: z.array(words).default([]),
  visual_capture: z.boolean().default(false),
  may_edit_tests: z.boolean().default(false),
});

/** A plan as it is stored. With no `success`, every check that is green on the base must stay green. */
export const planSchema = z
  .strictObject({
    goal: words.optional(),
    repo: words.optional(),
    agent: planAgentSchema.optional(),
    success: successSchema.optional(),
    budget: budgetSchema.partial().strict().optional(),
    steps: z.array(stepSchema).max(MAX_STEPS).optional(),
  })
  .superRefine(({ steps = [] }, context) => {
    if (steps.length > MAX_STEPS) return;
    for (const { path, message } of graphFaults(steps)) {
      context.addIssue({ code: "custom", path: ["steps", ...path], message });
    }
  });
export type Plan = z.infer<typeof planSchema>;

/** A plan without steps is one agent step, with the id "agent". */
export function stepsOf(plan: Plan): PlanStep[] {
  if (plan.steps?.length) return plan.steps;
  const goal = plan.goal ?? "";
  const action: Action =
    plan.agent?.type === "research" ? { type: "research", query: goal } : { type: "implement", spec: goal };
  return [{ id: "agent", depends_on: [], action }];
}

const USUAL_TIER: Record<Action["type"], Tier> = {
  research: "read",
  plan: "read",
  implement: "write",
  execute: "execute",
  test: "execute",
  shell: "execute",
  review: "read",
  notify: "read",
};

/**
 * What the step is granted. A tier below the action's usual one is honoured, so understating it only takes rights away.
 * An action that never writes stays `read`, unless its tier asks for a person's approval.
 */
export function tierOf(step: PlanStep): Tier {
  const usual = USUAL_TIER[step.action.type];
  if (step.tier === undefined) return usual;
  return usual === "read" && !needsApproval(step.tier) ? "read" : step.tier;
}

export function needsApproval(tier: Tier): boolean {
  return tier === "destructive" || tier === "external";
}

export function usesAgent(step: PlanStep): boolean {
  return step.action.type === "implement" || step.action.type === "research";
}

interface GraphStep {
  id: string;
  depends_on: string[];
}

/** Repeated ids, unknown ids and cycles. Paths start at the step's index. */
function graphFaults(steps: GraphStep[]): Fault[] {
  const byId = new Map<string, GraphStep>();
  const faults: Fault[] = [];
  for (const [index, step] of steps.entries()) {
    if (byId.has(step.id)) {
      faults.push({ path: [index, "id"], message: `"${step.id}" is already a step's id. Give each step its own.` });
    }
    byId.set(step.id, step);
  }
  for (const [index, step] of steps.entries()) {
    const unknown = step.depends_on.find((id) => !byId.has(id));
    if (unknown === undefined) continue;
    const message = `no step has the id ${quoted(unknown)}. ${suggest(unknown, [...byId.keys()])}`;
    faults.push({ path: [index, "depends_on"], message });
  }
  const cycle = faults.length === 0 ? findCycle(byId) : undefined;
  if (!cycle) return faults;
  const path = [steps.findIndex((step) => step.id === cycle[0]), "depends_on"];
  return [{ path, message: `the steps form a cycle: ${cycle.join(" → ")}. Remove one of these dependencies.` }];
}

function findCycle(byId: Map<string, GraphStep>): string[] | undefined {
  const cleared = new Set<string>();
  const trail: string[] = [];
  function visit(ids: Iterable<string>): string[] | undefined {
    for (const id of ids) {
      if (cleared.has(id)) continue;
      if (trail.includes(id)) return [...trail.slice(trail.indexOf(id)), id];
      trail.push(id);
      const cycle = visit(byId.get(id)?.depends_on ?? []);
      if (cycle) return cycle;
      trail.pop();
      cleared.add(id);
    }
    return undefined;
  }
  return visit(byId.keys());
}
