import { type Context, Hono, type MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import { timeout } from "hono/timeout";
import { z } from "zod";
import { answerApproval, cancelTask, pauseWork, resumeWork, retryTask, reviseTask } from "#shared/app/actions.js";
import { buildDigest } from "#shared/app/digest.js";
import { readStatus } from "#shared/app/status.js";
import { listTasks, presentTask, taskDetail, taskPatch } from "#shared/app/tasks.js";
import { ifProblem } from "#shared/base/problem.js";
import type { Bus } from "#shared/bus/connect.js";
import type { Task } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { loadArtifact } from "#shared/store/artifacts.js";
import { latestAudit } from "#shared/store/audit.js";
import { channelBacklogs } from "#shared/store/outbox.js";
import { listDecisions } from "#shared/store/signals.js";
import { findTask } from "#shared/store/tasks.js";
import { readTranscript } from "#shared/store/transcripts.js";
import type { ConsoleStatus, PatchAnswer } from "./answers.js";
import { eventStream } from "./events.js";
import { MAX_SPEND_DAYS, spendReport } from "./spend.js";

const MAX_BODY_BYTES = 128 * 1024;
const ANSWER_WITHIN_MS = 60_000;

async function consoleStatus({ bus, config, clock }: ActorContext): Promise<ConsoleStatus> {
  const [status, channels] = await Promise.all([readStatus(bus, config, clock.now()), channelBacklogs(bus, config)]);
  return { ...status, channels };
}

/** Everything under /api. Where the command line has the same question, it has the same answer. */
export function apiRoutes(context: ActorContext): Hono {
  const { bus, config, clock } = context;
  const tooSlow = () => new HTTPException(504, { message: "NATS did not answer in time. An action may still happen." });
  const tooLarge = () => {
    throw new HTTPException(413, { message: `The body is over ${MAX_BODY_BYTES / 1024} KiB.` });
  };
  return new Hono()
    .use(requireBus(bus), bodyLimit({ maxSize: MAX_BODY_BYTES, onError: tooLarge }), timeout(ANSWER_WITHIN_MS, tooSlow))
    .route("/", taskRoutes(context))
    .get("/events", eventStream(context))
    .get("/digest", async (c) => c.json(await buildDigest(bus, config, clock.now())))
    .get("/status", async (c) => c.json(await consoleStatus(context)))
    .get("/signals", async (c) => c.json(await listDecisions(bus, queryOf(c, LIMIT).limit)))
    .get("/audit", async (c) => c.json(await latestAudit(bus, queryOf(c, LIMIT).limit)))
    .get("/spend", async (c) => {
      const { days } = queryOf(c, { days: wholeNumber(1, MAX_SPEND_DAYS, MAX_SPEND_DAYS) });
      return c.json(await spendReport(bus, config, clock.now(), days));
    })
    .post("/pause", async (c) => c.json(await pauseWork(bus, BY, clock.now())))
    .post("/resume", async (c) => c.json(await resumeWork(bus, BY, clock.now())));
}

/** A service waits for NATS without end, which a person at a browser should not. */
function requireBus(bus: Bus): MiddlewareHandler {
  return async (_c, next) => {
    if (!bus.connected)
      throw new HTTPException(503, { message: "NATS cannot be reached. Nightkeep is waiting for it." });
    return next();
  };
}

/** Completes "Approved by …". */
const BY = "a person through the console";
const LIMIT = { limit: wholeNumber(1, 10_000, 200) };

const MAX_PATCH_CHARS = 1_000_000;
const TRANSCRIPT_PAGE = { after: wholeNumber(0, Number.MAX_SAFE_INTEGER - 1, 0), limit: wholeNumber(1, 1000, 200) };

const asNotFound = ifProblem(({ message }): never => {
  throw new HTTPException(404, { message });
});

function taskRoutes({ bus, config, clock, log }: ActorContext): Hono {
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
    .post("/tasks/:id/revise", async (c) => {
      const { note } = await bodyOf(c, { note: z.string("must say what to change").trim().min(1, "is empty") });
      return shown(c, reviseTask(bus, config, (await taskOf(c)).id, note, clock.now()));
    })
    .post("/tasks/:id/retry", async (c) => {
      const { note } = await bodyOf(c, { note: z.string().trim().min(1, "is empty").nullish() });
      return shown(c, retryTask(bus, config, (await taskOf(c)).id, note ?? undefined, clock.now()));
    });
}

function wholeNumber(min: number, max: number, usual: number) {
  const error = `must be a whole number from ${min} to ${max}`;
  return z
    .string()
    .regex(/^\d{1,16}$/, error)
    .transform(Number)
    .refine((count) => count >= min && count <= max, error)
    .default(usual);
}

function checked<T>(schema: z.ZodType<T>, input: unknown, where: string): T {
  const parsed = schema.safeParse(input);
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.map(({ path, message }) => `${path.join(".") || where}: ${message}`);
  throw new HTTPException(400, { message: `${faults.join("; ").slice(0, 500)}.` });
}

function queryOf<Shape extends z.ZodRawShape>(c: Context, shape: Shape) {
  return checked(z.object(shape), c.req.query(), "The query");
}

function idOf(c: Context): string {
  const id = z.string().regex(/^[\w-]{1,80}$/, "must be at most 80 letters, digits and dashes");
  return checked(id, c.req.param("id"), "The id");
}

/** No body is the same as `{}`. */
async function bodyOf<Shape extends z.ZodRawShape>(c: Context, shape: Shape) {
  const text = await c.req.text();
  let json: unknown;
  try {
    json = JSON.parse(text.trim() || "{}");
  } catch {
    throw new HTTPException(400, { message: "The body is not JSON." });
  }
  return checked(z.strictObject(shape), json, "The body");
}
