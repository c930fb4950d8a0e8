const MIN_SUBMISSIONS = 3;
const MAX_SUBMISSIONS = 9;
const TOLERANCE = 0.25;
/** Lets one gap in four be off, as a weekend is in a weekday habit. */
const STEADY_SHARE = 0.75;
/** A person who has let this many turns pass has given the habit up. */
const LAPSED_AFTER_TURNS = 10;

/**
 * For how long a habit has been overdue. Undefined if the submissions show none, or if it is not due.
 * `lastRunMs` is when Nightkeep last did it unasked: that meets a turn, but only the person keeps a habit alive.
 */
export function overdueMs(submittedMs: number[], lastRunMs: number | undefined, nowMs: number): number | undefined {
  const times = submittedMs.toSorted((a, b) => a - b).slice(-MAX_SUBMISSIONS);
  const gaps = times.slice(1).map((time, index) => time - (times[index] ?? time));
  const intervalMs = gaps.toSorted((a, b) => a - b)[Math.floor(gaps.length / 2)];
  const lastMs = times.at(-1);
  if (times.length < MIN_SUBMISSIONS || !intervalMs || lastMs === undefined) return undefined;

  const steady = gaps.filter((gap) => Math.abs(gap - intervalMs) <= intervalMs * TOLERANCE);
  if (steady.length < gaps.length * STEADY_SHARE || nowMs - lastMs > intervalMs * LAPSED_AFTER_TURNS) return undefined;
  // Windows open at the same time each day, so a run of last night's must not make tonight's a few minutes early.
  const dueMs = Math.max(lastMs + intervalMs, (lastRunMs ?? 0) + intervalMs * (1 - TOLERANCE));
  return nowMs >= dueMs ? nowMs - dueMs : undefined;
}
