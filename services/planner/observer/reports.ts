import { headline } from "#shared/base/text.js";
import type { Bus } from "#shared/bus/connect.js";
import { stepsOf, usesAgent } from "#shared/domain/plan.js";
import { rememberedNotes } from "#shared/store/memory.js";
import { getTasks } from "#shared/store/tasks.js";

/** As much as a task's summary holds, so any one report is shown whole. */
const MAX_CHARS = 16_000;
const LATEST_REPORTS = 10;
export const MAX_REPORTS_REMEMBERED = 100;

export interface Report {
  id: string;
  goal: string;
  text: string;
}

/** The repo's latest reports that the Observer has not been shown, newest first. One that does not fit waits its turn. */
export async function unseenReports(bus: Bus, repo: string | null, seen: string[]): Promise<Report[]> {
  const notes = repo === null ? [] : await rememberedNotes(bus, repo);
  const latest = notes
    .flatMap(({ state, tasks }) => (state === "done" ? tasks.slice(-1) : []))
    .slice(0, LATEST_REPORTS);
  const tasks = await getTasks(
    bus,
    latest.filter((id) => !seen.includes(id)),
  );
  let room = MAX_CHARS;
  return tasks.flatMap(({ id, goal, summary, plan, fix }) => {
    if (!summary || fix || !stepsOf(plan).some(usesAgent) || summary.length > room) return [];
    room -= summary.length;
    return { id, goal: headline(goal, 150), text: summary };
  });
}
