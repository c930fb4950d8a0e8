const MIN_WAIT_MS = 1000;
const MAX_WAIT_MS = 7 * 24 * 3_600_000;

/** The wait that a server asks for, if any. The headers' names are in lower case. */
export function retryAfterMsIn(headers: Record<string, string | undefined>): number | undefined {
  const asked = headers["retry-after"]?.trim() ?? "";
  // A date is compared with the server's own clock, which need not agree with ours.
  const sentAt = Date.parse(headers.date ?? "") || Date.now();
  const waitMs =
    Number(headers["retry-after-ms"]) || (/^-?[\d.]+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - sentAt);
  return Number.isNaN(waitMs) ? undefined : Math.ceil(Math.min(Math.max(waitMs, MIN_WAIT_MS), MAX_WAIT_MS));
}
