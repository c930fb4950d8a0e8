const MIN_WAIT_MS = 1000;
const MAX_WAIT_MS = 7 * 24 * 3_600_000;

/** The wait that a server asks for, if any. The headers' names are in lower case. */
export function retryAfterMsIn(headers: Record<string, string | undefined>): number | undefined {
  const asked = headers["retry-after"]?.trim() ?? "";
  // A date is compared with the server's own clock, which need not agree with ours.
  const sentAt = httpDateMs(headers.date ?? "") || Date.now();
  // A header that is sent twice arrives as "120, 120".
  const seconds = /^(-?[\d.]+)(?:, |$)/.exec(asked)?.[1];
  const waitMs = Number(headers["retry-after-ms"]) || (seconds ? Number(seconds) * 1000 : httpDateMs(asked) - sentAt);
  return Number.isNaN(waitMs) ? undefined : Math.ceil(Math.min(Math.max(waitMs, MIN_WAIT_MS), MAX_WAIT_MS));
}

/** `Date.parse` alone finds a date in "soon 5", and takes one that names no zone for local time. */
function httpDateMs(text: string): number {
  if (!/\d\d:\d\d:\d\d/.test(text)) return Number.NaN;
  return Date.parse(/:\d\d \d{4}$/.test(text) ? `${text} GMT` : text);
}
