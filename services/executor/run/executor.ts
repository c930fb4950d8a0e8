import type { Redactor } from "#shared/config/redact.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import type { StepPool } from "../pool/step-pool.js";
import type { HeadStart } from "./head-start.js";
/** What all of one executor's runs share. */
export interface Executor {
  context: ActorContext;
  pool: StepPool;
  headStart: HeadStart;
  redact: Redactor;
}
