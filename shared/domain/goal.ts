const TIMESTAMP = /(\d{4}-\d\d-\d\d[t ])?\d\d?:\d\d:\d\d(\.\d+)?(z|[+-]\d\d:?\d\d)?/g;

/** The spelling in which goals are compared: case, spacing, punctuation and timestamps make no difference. */
export function normalizeGoal(goal: string): string {
  const words = goal
    .normalize("NFKC")
    .toLowerCase()
    .replace(TIMESTAMP, " ")
    .match(/[\p{L}\p{M}\p{N}]+/gu);
  return words?.join(" ") ?? goal.trim();
}
