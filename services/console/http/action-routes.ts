import { type Context, Hono } from "hono";
import { z } from "zod";
import {
  answerApproval,
  answerQuestion,
  cancelTask,
  findProvider,
  pauseWork,
  resumeProvider,
  resumeWork,
  retryTask,
  reviseTask,
} from "#shared/app/actions.js";
import { checkedTask, submitOnce } from "#shared/app/submit.js";
import { presentTask } from "#shared/app/tasks.js";
import { parsePlan } from "#shared/config/plan-file.js";
import type { Task } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { findTask } from "#shared/store/tasks.js";
import { bodyOf, checked, idOf, queryOf, refusedWith, typedText, wholeNumber } from "./input.js";
import { NEW_TASK } from "./new-task-body.js";

/** Completes "Approved by …". */
const BY = "a person through the console";

const keySchema = z.string().min(1, "is empty").max(255, "is over 255 characters").optional();
const note = (error?: string) => typedText(error).trim().min(1, "is empty");
const seenOf = (c: Context) => queryOf(c, { seen: wholeNumber(1, Number.MAX_SAFE_INTEGER).optional() }).seen;

/** The routes that change something. */
export function actionRoutes({ bus, config, clock }: ActorContext): Hono {
  const taskIdOf = async (c: Context) => (await findTask(bus, idOf(c)).catch(refusedWith(404))).id;
  const shown = async (c: Context, changed: Promise<Task>) =>
    c.json(await presentTask(bus, config, await changed, clock.now()));

  const answer = (granted: boolean) => async (c: Context) => {
    const id = idOf(c);
    await findTask(bus, id.replace(/-\d+$/, "")).catch(refusedWith(404));
    return shown(c, answerApproval(bus, id, { granted, by: BY }, clock.now()));
  };

  async function wantedTask(c: Context): Promise<Task> {
    const { goal, plan, repo, type, priority, tool_calls } = await bodyOf(c, NEW_TASK);
    const submission = {
      goal: goal ?? undefined,
      plan: typeof plan === "string" ? parsePlan(plan, "plan") : undefined,
      planName: "plan",
      repo: repo ?? undefined,
      type: type ?? undefined,
      priority: priority ?? undefined,
      toolCalls: tool_calls ?? undefined,
    };
    return checkedTask(config, submission, clock.now());
  }

  async function providerOf(c: Context): Promise<string> {
    return findProvider(config, c.req.param("name") ?? "").name;
  }

  return new Hono()
    .post("/tasks", async (c) => {
      const key = checked(keySchema, c.req.header("idempotency-key"), "Idempotency-Key");
      const { task, created } = await submitOnce(bus, await wantedTask(c).catch(refusedWith(400)), key, clock.now());
      return c.json(await presentTask(bus, config, task, clock.now()), created ? 201 : 200);
    })
    .on("POST", ["/approvals/:id/approve", "/tasks/:id/approve"], answer(true))
    .on("POST", ["/approvals/:id/deny", "/tasks/:id/deny"], answer(false))
    .post("/tasks/:id/cancel", async (c) => shown(c, cancelTask(bus, await taskIdOf(c), BY, clock.now(), seenOf(c))))
    .post("/tasks/:id/revise", async (c) => {
      const body = await bodyOf(c, { note: note("must say what to change") });
      return shown(c, reviseTask(bus, config, await taskIdOf(c), body.note, clock.now(), seenOf(c)));
    })
    .post("/tasks/:id/answer", async (c) => {
      const body = await bodyOf(c, { note: note("must give the answer") });
      return shown(c, answerQuestion(bus, config, await taskIdOf(c), body.note, clock.now(), seenOf(c)));
    })
    .post("/tasks/:id/retry", async (c) => {
      const body = await bodyOf(c, { note: note().nullish() });
      return shown(c, retryTask(bus, config, await taskIdOf(c), body.note ?? undefined, clock.now(), seenOf(c)));
    })
    .post("/pause", async (c) => c.json(await pauseWork(bus, BY, clock.now())))
    .post("/resume", async (c) => {
      const { only } = queryOf(c, { only: z.literal("work", 'must be "work"').optional() });
      return c.json(await resumeWork(bus, BY, clock.now(), { onlyWork: only === "work" }));
    })
    .post("/providers/:name/resume", async (c) => {
      const name = await providerOf(c).catch(refusedWith(404));
      return c.json(await resumeProvider(bus, config, name, BY, clock.now()));
    });
}
