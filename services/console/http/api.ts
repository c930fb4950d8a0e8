import { Hono, type MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import { timeout } from "hono/timeout";
import { buildDigest } from "#shared/app/digest.js";
import { readStatus } from "#shared/app/status.js";
import type { Bus } from "#shared/bus/connect.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { latestAudit } from "#shared/store/audit.js";
import { channelBacklogs } from "#shared/store/outbox.js";
import { listDecisions } from "#shared/store/signals.js";
import { actionRoutes } from "./action-routes.js";
import type { ConsoleStatus } from "./answers.js";
import { eventStream } from "./events.js";
import { LIMIT, queryOf, wholeNumber } from "./input.js";
import { searchRoutes } from "./search.js";
import { MAX_SPEND_DAYS, spendReport } from "./spend.js";
import { taskRoutes } from "./task-routes.js";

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
    .route("/", actionRoutes(context))
    .route("/search", searchRoutes(context))
    .get("/events", eventStream(context))
    .get("/digest", async (c) => c.json(await buildDigest(bus, config, clock.now())))
    .get("/status", async (c) => c.json(await consoleStatus(context)))
    .get("/signals", async (c) => c.json(await listDecisions(bus, queryOf(c, LIMIT).limit)))
    .get("/audit", async (c) => c.json(await latestAudit(bus, queryOf(c, LIMIT).limit)))
    .get("/spend", async (c) => {
      const { days } = queryOf(c, { days: wholeNumber(1, MAX_SPEND_DAYS).default(MAX_SPEND_DAYS) });
      return c.json(await spendReport(bus, config, clock.now(), days));
    });
}

/** A service waits for NATS without end, which a person at a browser should not. */
function requireBus(bus: Bus): MiddlewareHandler {
  return async (_c, next) => {
    if (!bus.connected)
      throw new HTTPException(503, { message: "NATS cannot be reached. Nightkeep is waiting for it." });
    return next();
  };
}
