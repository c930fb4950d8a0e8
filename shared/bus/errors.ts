import { ErrorCode, NatsError } from "nats";
import { Problem } from "#shared/base/problem.js";

const WRONG_LAST_SEQUENCE = [10071, 10164];
const STORE_FAILED = 10077;
const OUT_OF_RESOURCES = [10002, 10023, 10028, 10047];
const MESSAGE_TOO_LARGE = 10054;
const NOT_CLUSTERED = 10074;
const NO_PEERS = 10005;
const DUPLICATE_IN_PROGRESS = 10158;
const NO_SUCH_MESSAGE = [10043, 10057];
export const STREAM_NOT_FOUND = 10059;
export const CONSUMER_DIFFERS = 10148;

export function apiCode(error: unknown): number {
  return (error instanceof NatsError && error.api_error?.err_code) || 0;
}

/** The client puts only the status in the message of such an error. */
function causeOf(error: unknown): string {
  return (error instanceof NatsError && error.api_error?.description) || "";
}

export function isConflict(error: unknown): boolean {
  return WRONG_LAST_SEQUENCE.includes(apiCode(error));
}

/** What a removal is told where another write has replaced the message. */
export function isAlreadyRemoved(error: unknown): boolean {
  return NO_SUCH_MESSAGE.includes(apiCode(error));
}

export function isRefusedLogin(error: unknown): boolean {
  return error instanceof NatsError && error.isAuthError();
}

/** A read that got no answer in time. */
export class Stalled extends Error {}

/** True where trying again later can succeed: no server, no answer, or a cluster that is choosing a leader. */
export function isOutage(error: unknown): boolean {
  if (error instanceof Stalled) return true;
  if (!(error instanceof NatsError)) return false;
  const code = apiCode(error);
  if (code === STORE_FAILED) return /closed/.test(causeOf(error));
  if (OUT_OF_RESOURCES.includes(code)) return false;
  if (code === NO_PEERS || code === DUPLICATE_IN_PROGRESS || error.api_error?.code === 503) return true;
  return [ErrorCode.Timeout, ErrorCode.NoResponders, ErrorCode.Disconnect, ErrorCode.RequestError].some(
    (each) => each === error.code,
  );
}

/** The server has no room, or cannot write for another reason of its own. A stream at its limit is not that. */
export function isStoreBroken(error: unknown): boolean {
  if (OUT_OF_RESOURCES.includes(apiCode(error))) return true;
  return apiCode(error) === STORE_FAILED && !/maximum|too large|too big/i.test(causeOf(error));
}

/** Turns the refusals that an operator can mend into a Problem. */
export function explain(error: unknown): unknown {
  if (!(error instanceof NatsError)) return error;
  const code = apiCode(error);
  if (code === STORE_FAILED || OUT_OF_RESOURCES.includes(code)) {
    return new Problem(
      `NATS refused a write because a stream or its disk is full (${causeOf(error)}).`,
      "Nothing stored was lost. Let the services catch up, or give NATS more disk.",
    );
  }
  if (code === MESSAGE_TOO_LARGE || error.code === ErrorCode.MaxPayloadExceeded) {
    return new Problem("NATS refused a message that is over its size limit.", "Send less.");
  }
  if (code === NOT_CLUSTERED) {
    return new Problem("nats.replicas is above 1, but NATS is a single server.", "Set it to 1, or run a cluster.");
  }
  return error;
}
