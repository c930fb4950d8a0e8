import type { Bus } from "#shared/bus/connect.js";
import type { Held } from "#shared/domain/filter-state.js";
import { getRepoState } from "#shared/store/repos.js";
import type { IsGreen } from "./release.js";

/** Looks up, ahead of the pure filter, which of the watched checks that it holds are green by now. */
export async function greenChecks(bus: Bus, held: Held[]): Promise<IsGreen> {
  const repos = new Set(held.flatMap(({ repo, check }) => (check && repo !== null ? [repo] : [])));
  const states = await Promise.all([...repos].map(async (repo) => ({ repo, ...(await getRepoState(bus, repo)) })));
  return (repo, check) => {
    const streak = states.find((state) => state.repo === repo)?.streaks.find(({ name }) => name === check);
    return streak !== undefined && streak.red === null && streak.last_green !== null;
  };
}
