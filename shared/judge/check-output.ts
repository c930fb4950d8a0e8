// An agent that runs the checks leaves their reports and logs in its files. They are no part of its change.
import { dirname } from "node:path";
import type { FileChange } from "#shared/domain/change.js";
import { languageOf } from "#shared/ecosystems/ecosystems.js";
import { overlay } from "#shared/git/commit.js";
import { changesBetween } from "#shared/git/diff.js";
import { listFilesAt } from "#shared/git/files.js";
import { configuredChecks } from "./checks/checker.js";
import type { CheckRun } from "./checks/run-check.js";
import type { JudgeRequest } from "./gates/gate.js";
import { type Judged, judgeWithRuns } from "./judge.js";

/** Reports are often named after a time, a process or a random id. */
const shapeOf = (path: string) => path.replace(/[\da-f]*\d[\da-f]*([-_.:TZ]+[\da-f]*\d[\da-f]*)*/gi, "#");

function isLeftBy(runs: CheckRun[]): (path: string) => boolean {
  const shapes = runs.flatMap(({ left }) => left.map(shapeOf));
  return (path) =>
    shapes.some((left) => (left.endsWith("/") ? shapeOf(path).startsWith(left) : shapeOf(path) === left));
}

/**
 * Judges the candidate without the files that the checks write, and gives the commit that was judged. A file stays if
 * the change does not hold without it.
 */
export async function judgeWithoutOutput(
  request: JudgeRequest,
): Promise<Judged & { candidate: string; dropped: string[] }> {
  const { checker, base, candidate } = request;
  const { mirror } = checker;
  const changes = (await changesBetween(mirror, base, candidate)).filter(({ status }) => status !== "deleted");
  const added = changes.filter(({ status }) => status === "added");
  const onBase = added.length > 0 ? await checker.runTrusted(base, configuredChecks(checker.repo)) : [];
  // A new file among tracked ones that a build writes, as in a committed `dist`, is kept with them.
  const keptFolders = new Set(
    added.length > 0 ? (await listFilesAt(mirror, base)).filter((path) => languageOf(path)).map(dirname) : [],
  );
  const mayBeOutput = ({ path, status }: FileChange) =>
    !languageOf(path) || (status === "added" && !keptFolders.has(dirname(path)));

  async function without(dropped: string[]) {
    const commit = dropped.length > 0 ? await overlay(mirror, candidate, base, dropped) : candidate;
    return {
      ...(await judgeWithRuns({ ...request, candidate: commit, compared: dropped })),
      candidate: commit,
      dropped,
    };
  }
  const holds = ({ judgement }: Judged) => judgement.outcome === "pass" || judgement.outcome === "approval";

  let judged = await without(added.map(({ path }) => path).filter(isLeftBy(onBase)));
  if (judged.dropped.length > 0 && judged.judgement.outcome === "fail" && judged.checks.length > 0) {
    const whole = await without([]);
    if (holds(whole)) judged = whole;
  }
  if (!holds(judged)) return judged;

  const runs = judged.checks.map(({ now }) => now);
  const isWritten = ({ path, status }: FileChange) =>
    runs.some(({ rewrote, altered }) => (status === "added" ? rewrote : altered).includes(path)) ||
    (status === "added" && isLeftBy(runs)(path));
  const more = changes.filter(
    (change) => !judged.dropped.includes(change.path) && mayBeOutput(change) && isWritten(change),
  );
  if (more.length === 0) return judged;
  const trimmed = await without([...judged.dropped, ...more.map(({ path }) => path)]);
  // A formatter rewrites a file too, but neither brings it back nor changes the base's version.
  const again = trimmed.checks.map(({ now }) => now);
  const isOutput = more.every(({ path, status }) =>
    status === "added" ? isLeftBy(again)(path) : again.some(({ altered }) => altered.includes(path)),
  );
  return holds(trimmed) && isOutput ? trimmed : judged;
}
