import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";
import {
  type Ask,
  answeredUpTo,
  type HeadReport,
  type RepoState,
  repoStateSchema,
  UNSEEN_REPO,
  withAsk,
  withReport,
} from "#shared/domain/repo-state.js";

/** One record for each repo, by name: anyone asks for checks, the verifier reports, and signal-source announces. */
export const repoStore = recordStore("repos", repoStateSchema);

export async function getRepoState(bus: Bus, repo: string): Promise<RepoState> {
  return (await repoStore(bus).get(repo)) ?? UNSEEN_REPO;
}

/** Asks for the checks of the repo's current head. Gives the ask's number, for `waitForReport`. */
export async function askForChecks(bus: Bus, repo: string, ask: Ask = {}): Promise<number> {
  const state = await repoStore(bus).update(repo, (stored) => withAsk(stored ?? UNSEEN_REPO, ask));
  return state.askers.find(([name]) => name === ask.by)?.[1] ?? state.asked;
}

/** Stores the verifier's answer, unless a later one is there already. */
export async function saveReport(bus: Bus, repo: string, report: HeadReport): Promise<void> {
  await repoStore(bus).update(repo, (stored) => withReport(stored ?? UNSEEN_REPO, report));
}

/** The repo's state once its report and streaks cover an ask, or undefined if the signal aborts first. */
export function waitForReport(bus: Bus, repo: string, asked: number, signal: AbortSignal) {
  return repoStore(bus).waitFor(repo, (state) => answeredUpTo(state) >= asked, signal);
}

/** Every ask about these repos is answered and announced. */
export async function reposSettled(bus: Bus, repos: string[]): Promise<boolean> {
  const states = await Promise.all(repos.map((repo) => getRepoState(bus, repo)));
  return states.every((state) => state.announced >= state.asked);
}
