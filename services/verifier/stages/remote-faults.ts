import { isProblem } from "../../../shared/domain/problem.js";
import type { Work } from "../../../shared/domain/task/task.js";
import { importBundle } from "../../../shared/git/bundle.js";
import { hasCommit } from "../../../shared/git/mirror.js";
import type { Head } from "../../../shared/git/remote.js";
import { loadArtifact } from "../../../shared/store/artifacts.js";
import { clearTrouble, raiseTrouble } from "../../../shared/store/notices.js";
import { askForChecks } from "../../../shared/store/repos.js";
import type { Case } from "./case.js";

/** The remote or the forge failed, which is not the task's fault: the task is postponed. */
export class Setback extends Error {}

const TITLES = {
  reach: (repo: string) => `${repo} cannot be reached`,
  checks: (repo: string) => `The checks of ${repo} cannot run`,
  push: (repo: string) => `Nightkeep cannot push to ${repo}`,
  pulls: (repo: string) => `Nightkeep cannot write pull requests for ${repo}`,
};
type Fault = keyof typeof TITLES;

/** signal-source raises `reach` and `checks` under the same keys, and clears them at the next good report. */
export async function raiseRepoTrouble({ context, held, redact }: Case, fault: Fault, body: string): Promise<void> {
  const { bus, clock } = context;
  const { repo } = held.task;
  const text = { title: TITLES[fault](repo), body: redact(body), repo };
  const isNew = await raiseTrouble(bus, `repo-${fault}:${repo}`, text, clock.now());
  if (isNew && (fault === "reach" || fault === "checks")) await askForChecks(bus, repo);
}

/** Turns a Problem of `work` into a Setback, of which the owner is told once. */
export async function onRemote<T>(taken: Case, fault: Exclude<Fault, "checks">, work: () => Promise<T>): Promise<T> {
  let result: T;
  try {
    result = await work();
  } catch (error) {
    taken.held.signal.throwIfAborted();
    if (!isProblem(error)) throw error;
    await raiseRepoTrouble(taken, fault, error.message);
    throw new Setback(error.message);
  }
  if (fault !== "reach") await clearTrouble(taken.context.bus, `repo-${fault}:${taken.held.task.repo}`);
  return result;
}

export function fetchHead(taken: Case): Promise<Head | null> {
  return onRemote(taken, "reach", () => taken.checker.mirror.fetch(taken.held.signal));
}

/** Brings the base and work on top of it into the mirror. A base that a reachable remote has lost is a Problem. */
export async function bringIn(taken: Case, base: string, work: Work | null): Promise<string> {
  const { mirror } = taken.checker;
  if (work && (await hasCommit(mirror, work.commit))) return work.commit;
  if (!(await hasCommit(mirror, base))) await fetchHead(taken);
  await mirror.ensure(base, taken.held.signal);
  return work ? importBundle(mirror, await loadArtifact(taken.context.bus, work.bundle)) : base;
}
