import { stringify } from "smol-toml";
import { z } from "zod";
import { actionSchema, MAX_STEPS, type Plan, planSchema, TIERS } from "#shared/domain/plan.js";
import { readDocumentOrPipe } from "./document.js";
import * as field from "./fields.js";
import { isTable, parseToml } from "./toml.js";
import { validate } from "./validate.js";

const actionType = field.choice(actionSchema.options.map((option) => option.shape.type.value));

const action = z.preprocess((table, context) => {
  if (!isTable(table)) return table;
  const type = actionType.safeParse(table.type);
  if (!type.success) return field.refuse(context, type.error.issues[0]?.message ?? "", "type");
  const { workdir, artifact } = table;
  return {
    ...table,
    type: type.data,
    ...(typeof workdir === "string" && { workdir: workdir.replaceAll("\\", "/") }),
    ...(typeof artifact === "string" && { artifact: artifact.replace(/^diff$/i, "diff") }),
  };
}, actionSchema);

const stepId = z.preprocess((id) => (typeof id === "number" ? String(id) : id), field.text);

/** A plan as people write it. What passes is then held to `planSchema`, which adds the defaults. */
const writtenPlan = z.strictObject({
  goal: z.string().regex(/\S/, "is empty. Say what to do, or remove the key.").optional(),
  repo: field.text.optional(),
  agent: z
    .strictObject({
      type: field.choice(["implementation", "research"]).optional(),
      scope: field.listOf(field.scopeEntry).optional(),
      name: field.text.optional(),
    })
    .optional(),
  success: z
    .strictObject({
      compile: field.flag.optional(),
      tests: field.listOf(field.text).optional(),
      visual_capture: field.flag.optional(),
      may_edit_tests: field.flag.optional(),
    })
    .optional(),
  budget: z
    .strictObject({
      tool_calls: field.count(0).optional(),
      input_tokens: field.count(1).optional(),
      output_tokens: field.count(1).optional(),
    })
    .optional(),
  steps: field
    .listOf(
      z.strictObject({
        id: stepId,
        description: z.string().optional(),
        depends_on: field.listOf(stepId, MAX_STEPS).optional(),
        tier: field.choice(TIERS).optional(),
        estimated_tokens: field.count(0).optional(),
        action,
      }),
      MAX_STEPS,
    )
    .optional(),
});

/** `name` is what messages call the plan. What depends on the config is left to `checkPlan`. */
export function parsePlan(text: string, name: string): Plan {
  return validate(planSchema, validate(writtenPlan, parseToml(text, name), name), name);
}

export async function loadPlan(path: string): Promise<Plan> {
  return parsePlan(await readDocumentOrPipe(field.resolvePath(".", path)), path);
}

/** `parsePlan` reads the result back as the same plan. */
export function planToToml(plan: Plan): string {
  const { goal, repo, agent, success, budget, steps } = plan;
  const sections = [stringify({ goal, repo, agent, success, budget, steps: steps?.length === 0 ? [] : undefined })];
  for (const { action, ...step } of steps ?? []) {
    const fields = Object.entries(action).filter(([, value]) => value !== undefined);
    const inline = fields.map(([key, value]) => stringify({ [key]: value }).trimEnd()).join(", ");
    sections.push(`[[steps]]\n${stringify(step).trimEnd()}\naction = { ${inline} }`);
  }
  const filled = sections.map((section) => section.trimEnd()).filter((section) => section !== "");
  return `${filled.join("\n\n")}\n`;
}
