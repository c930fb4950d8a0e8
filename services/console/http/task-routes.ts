import { type Context, Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { z } from "zod";
import { answerApproval, cancelTask, retryTask } from "#shared/app/actions.js";
import { taskDetail, taskPatch } from "#shared/app/detail.js";
import { listTasks, presentTask } from "#shared/app/listing.js";
import { isProblem } from "#shared/base/problem.js";
import type { Task } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { loadArtifact } from "#shared/store/artifacts.js";
import { findTask } from "#shared/store/tasks.js";
import { readTranscript } from "#shared/store/transcripts.js";
import type { PatchAnswer } from "./answers.js";
import { bodyOf, idOf, queryOf, wholeNumber } from "./input.js";

/** Completes "Approved by …". */
export const BY = "a person through the console";
export const LIMIT = { limit: wholeNumber(1, 10_000, 200) };

const MAX_PATCH_CHARS = 1_000_000;
const TRANSCRIPT_PAGE = { after: wholeNumber(0, Number.MAX_SAFE_INTEGER - 1, 0), limit: wholeNumber(1, 1000, 200) };

function asNotFound(error: unknown): never {
  throw isProblem(error) ? new HTTPException(404, { message: error.message }) : error;
}

export function taskRoutes({ bus, config, clock, log }: ActorContext): Hono {
  const taskOf = (c: Context) => findTask(bus, idOf(c)).catch(asNotFound);
  const shown = async (c: Context, changed: Promise<Task>) => c.json(await presentTask(bus, config, await changed));
  const answer = (granted: boolean) => async (c: Context) => {
    const id = idOf(c);
    await findTask(bus, id.replace(/-\d+$/, "")).catch(asNotFound);
    return shown(c, answerApproval(bus, id, { granted, by: BY }, clock.now()));
  };

  return new Hono()
    .get("/tasks", async (c) => {
      return c.json(await listTasks(bus, config, queryOf(c, LIMIT).limit, (problem) => log.warn(problem.message)));
    })
    .get("/tasks/:id", async (c) => c.json(await taskDetail(bus, config, await taskOf(c))))
    .get("/tasks/:id/logs", async (c) => {
      const { after, limit } = queryOf(c, TRANSCRIPT_PAGE);
      return c.json(await readTranscript(bus, (await taskOf(c)).id, after, limit));
    })
    .get("/tasks/:id/diff", async (c) => {
      const patch = await taskPatch(bus, await taskOf(c)).catch(asNotFound);
      const truncated = patch.length > MAX_PATCH_CHARS;
      return c.json({ patch: patch.slice(0, MAX_PATCH_CHARS), truncated } satisfies PatchAnswer);
    })
    .get("/tasks/:id/captures/:name{.+}", async (c) => {
      const task = await taskOf(c);
      const capture = task.captures.find(({ name }) => name === c.req.param("name"));
      if (!capture) throw new HTTPException(404, { message: `Task ${task.id} has no such capture.` });
      const png = await loadArtifact(bus, capture.blob).catch(asNotFound);
      return c.body(new Uint8Array(png), 200, { "content-type": "image/png" });
    })
    .on("POST", ["/approvals/:id/approve", "/tasks/:id/approve"], answer(true))
    .on("POST", ["/approvals/:id/deny", "/tasks/:id/deny"], answer(false))
    .post("/tasks/:id/cancel", async (c) => shown(c, cancelTask(bus, (await taskOf(c)).id, BY, clock.now())))
    .post("/tasks/:id/retry", async (c) => {
      const { note } = await bodyOf(c, { note: z.string().trim().min(1, "is empty").nullish() });
      return shown(c, retryTask(bus, config, (await taskOf(c)).id, note ?? undefined, clock.now()));
    });
}
