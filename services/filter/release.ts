import type { Held, Outputs } from "#shared/domain/filter-state.js";
import { type Memory, slotOf } from "./memory.js";
import { type Moment, recordPass, rule } from "./rules.js";

/** Bounds a batch's outputs. The rest leave in the next batch, which follows at once. */
const MAX_RELEASES = 200;

export type IsGreen = (repo: string | null, check: string) => boolean;
type Release = Outputs["released"][number];

/** Lets held signals leave: watched checks first, then the oldest of each repo in turn. */
export function releaseDue(memory: Memory, moment: Moment, isGreen: IsGreen): Release[] {
  const releases: Release[] = [];
  let due = [...memory.held.values()];
  while (releases.length < MAX_RELEASES) {
    // Each pass may use up the hour's room, so what is due has to be asked again.
    due = due.filter((held) => isDue(held, memory, moment));
    const next = due.find((held) => held.check) ?? nextInTurn(due, memory.turns);
    if (!next) break;
    due.splice(due.indexOf(next), 1);
    memory.held.delete(slotOf(next));
    releases.push(release(next, memory, moment, isGreen));
  }
  return releases;
}

/** The first instant at which something may change for a held signal, or null if nothing will. */
export function nextReleaseAt(memory: Memory, moment: Moment): number | null {
  let earliestMs = Number.POSITIVE_INFINITY;
  for (const held of memory.held.values()) {
    const ruling = rule(held, memory, moment);
    earliestMs = Math.min(earliestMs, ruling.outcome === "held" ? ruling.untilMs : moment.nowMs);
  }
  return Number.isFinite(earliestMs) ? earliestMs : null;
}

function isDue(held: Held, memory: Memory, moment: Moment): boolean {
  return rule(held, memory, moment).outcome !== "held";
}

/** The oldest signal of the repo whose last turn is longest ago. */
function nextInTurn(due: Held[], turns: (string | null)[]): Held | undefined {
  const order = new Map(turns.map((repo, index) => [repo, index]));
  const lastTurn = (held: Held) => order.get(held.repo) ?? -1;
  let next = due[0];
  for (const held of due) if (next && lastTurn(held) < lastTurn(next)) next = held;
  return next;
}

function release(held: Held, memory: Memory, moment: Moment, isGreen: IsGreen): Release {
  const { ref, repo, check } = held;
  const since = moment.local(held.since_ms);
  if (check && isGreen(repo, check.name)) {
    return { ref, outcome: "dropped", reason: `It was held from ${since}, and the check is green by now.` };
  }
  const ruling = rule(held, memory, moment);
  if (ruling.outcome !== "passed") return { ref, outcome: "dropped", reason: ruling.reason };
  recordPass(held, memory, moment);
  if (!check) memory.turns = [...memory.turns.filter((other) => other !== repo), repo];
  return { ref, outcome: "passed", reason: `Passed, after being held from ${since}.` };
}
