import { z } from "zod";
import { isProblem, orProblem, Problem } from "#shared/base/problem.js";
import { headline } from "#shared/base/text.js";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";
import { checkPlan } from "#shared/config/check-plan.js";
import type { Config } from "#shared/config/config.js";
import { listOf } from "#shared/config/fields.js";
import { findRepo } from "#shared/config/lookup.js";
import { normalizeGoal } from "#shared/domain/goal.js";
import { planSchema } from "#shared/domain/plan.js";
import { parseArguments, type ToolCall, type ToolSpec } from "#shared/model/conversation.js";

export const MAX_TASKS = 3;
const OBSERVER_PRIORITY = 3;

const words = (maxChars: number) => z.string().trim().min(1).max(maxChars);
export const scopeParameter = listOf(words(300), 20)
  .nullish()
  .describe("Paths or globs that may change. Default: all.");

// The plan is built from these fields alone. Any other that a model adds, such as a budget, is dropped unread.
const createTask = z.object({
  goal: words(2000).describe("What is to be true afterwards, in words that stand alone."),
  read_only: z.boolean().nullish().describe("True for research that ends in a report."),
  type: words(40).nullish().describe("A label that picks the agent: code (default), docs, research…"),
  priority: z.number().int().min(0).max(4).nullish().describe("0 is the highest. Default: 3."),
  scope: scopeParameter,
  tests: listOf(words(200), 20).nullish().describe("Checks that must pass. Those that are green must stay so anyway."),
  repo: words(100).nullish().describe("Only where the event names no repo."),
});
const notify = z.object({ message: words(2000) });

export const OBSERVER_TOOLS: ToolSpec[] = [
  { name: "create_task", description: "Queue work for a coding agent.", parameters: createTask },
  { name: "notify", description: "Tell the owner something that needs their attention.", parameters: notify },
];

/** What the Observer chose to do, checked and fit to be stored. */
const actionsSchema = z.object({
  tasks: z.array(
    z.object({
      repo: z.string(),
      goal: z.string(),
      type: z.string().optional(),
      priority: z.number(),
      plan: planSchema,
    }),
  ),
  notices: z.array(z.string()),
});
export type Actions = z.infer<typeof actionsSchema>;

/** Adds the call to `actions`, or gives what is wrong with it. Calls past the limits are dropped. */
export function takeAction(actions: Actions, call: ToolCall, config: Config, repo: string | null): string | undefined {
  return faultOf(() => {
    if (call.name === "notify") {
      const { message } = argumentsOf(call, notify);
      if (actions.notices.length === 0) actions.notices.push(message);
    } else if (call.name === "create_task") {
      const task = taskFrom(argumentsOf(call, createTask), config, repo);
      const isRepeat = actions.tasks.some(
        (other) => other.repo === task.repo && normalizeGoal(other.goal) === normalizeGoal(task.goal),
      );
      if (!isRepeat && actions.tasks.length < MAX_TASKS) actions.tasks.push(task);
    } else throw new Problem("There is no such tool.", "Use create_task or notify, or call nothing.");
  });
}

function taskFrom(
  wanted: z.infer<typeof createTask>,
  config: Config,
  subject: string | null,
): Actions["tasks"][number] {
  const repo = findRepo(config, subject ?? wanted.repo ?? undefined);
  const type = wanted.type ? headline(wanted.type, 40).toLowerCase() : undefined;
  const isReadOnly = wanted.read_only === true || type === "research";
  const plan = planSchema.parse({
    agent: { type: isReadOnly ? "research" : "implementation", scope: wanted.scope ?? [] },
    ...(wanted.tests?.length && !isReadOnly ? { success: { tests: wanted.tests } } : {}),
  });
  checkPlan(plan, config, repo, "create_task");
  return { repo: repo.name, goal: wanted.goal, type, priority: wanted.priority ?? OBSERVER_PRIORITY, plan };
}

export function argumentsOf<T>(call: ToolCall, parameters: z.ZodType<T>): T {
  const parsed = parseArguments(call, parameters);
  if (!parsed.ok) throw new Problem(parsed.reason);
  return parsed.value;
}

/** The message of the Problem that `work` throws, which goes back to the model. */
export function faultOf(work: () => void): string | undefined {
  const result = orProblem(work);
  return isProblem(result) ? result.message : undefined;
}

/** What the Observer knows of one repo, or of what belongs to none. */
const stateSchema = z.object({
  v: z.literal(1),
  /** The head that it last saw. Null: the repo had no commits. */
  commit: z.string().nullable(),
  /** The sequence of the last session activity that it saw. */
  activity: z.number(),
  /** Oldest first. */
  decisions: z.array(z.string()),
  /** The tasks whose reports it has been shown, oldest first. */
  reports: z.array(z.string()).optional(),
  /** Its latest answer, stored before it is acted on, so that a crash does not pay for it twice. */
  last: z.object({ ref: z.string(), actions: actionsSchema, failure: z.string().nullable() }).nullable(),
});
export type ObserverState = z.infer<typeof stateSchema>;

const observerStore = recordStore("looks", stateSchema);

/** The first look only takes note of the head: nothing has changed yet, so it needs no model. */
export function ensureObserverState(bus: Bus, repo: string | null, commit: string | null): Promise<ObserverState> {
  return observerStore(bus).update(
    repo ?? "",
    (state) => state ?? { v: 1, commit, activity: 0, decisions: [], last: null },
  );
}

export function saveObserverState(bus: Bus, repo: string | null, state: ObserverState): Promise<void> {
  return observerStore(bus).put(repo ?? "", state);
}
