import { type Context, Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { listTasks, taskDetail, taskPatch } from "#shared/app/tasks.js";
import type { Problem } from "#shared/base/problem.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { loadArtifact } from "#shared/store/artifacts.js";
import { findTask } from "#shared/store/tasks.js";
import { readTranscript } from "#shared/store/transcripts.js";
import type { PatchAnswer } from "./answers.js";
import { idOf, LIMIT, queryOf, refusedWith, wholeNumber } from "./input.js";

const MAX_PATCH_CHARS = 1_000_000;
const TRANSCRIPT_PAGE = {
  after: wholeNumber(0, Number.MAX_SAFE_INTEGER - 1).default(0),
  limit: wholeNumber(1, 1000).default(200),
};

/** The routes that look at tasks. */
export function taskRoutes({ bus, config, clock, log }: ActorContext): Hono {
  const taskOf = (c: Context) => findTask(bus, idOf(c)).catch(refusedWith(404));
  const onUnreadable = ({ message }: Problem) => log.warn(message);
  return new Hono()
    .get("/tasks", async (c) =>
      c.json(await listTasks(bus, config, queryOf(c, LIMIT).limit, onUnreadable, clock.now())),
    )
    .get("/tasks/:id", async (c) => c.json(await taskDetail(bus, config, await taskOf(c), clock.now())))
    .get("/tasks/:id/logs", async (c) => {
      const { after, limit } = queryOf(c, TRANSCRIPT_PAGE);
      return c.json(await readTranscript(bus, (await taskOf(c)).id, after, limit));
    })
    .get("/tasks/:id/diff", async (c) => {
      const patch = await taskPatch(bus, await taskOf(c)).catch(refusedWith(404));
      const truncated = patch.length > MAX_PATCH_CHARS;
      return c.json({ patch: patch.slice(0, MAX_PATCH_CHARS), truncated } satisfies PatchAnswer);
    })
    .get("/tasks/:id/captures/:name{.+}", async (c) => {
      const task = await taskOf(c);
      const capture = task.captures.find(({ name }) => name === c.req.param("name"));
      if (!capture) throw new HTTPException(404, { message: `Task ${task.id} has no such capture.` });
      const png = await loadArtifact(bus, capture.blob).catch(refusedWith(404));
      return c.body(new Uint8Array(png), 200, { "content-type": "image/png" });
    });
}
